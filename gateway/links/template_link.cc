// Boards that speak their own lines of text, the TCLab among them.
//
// Their replies carry no number, but they come in order. So unanswered requests are counted, and as
// many replies are passed over. If that leaves a request waiting, an earlier reply was lost rather
// than late: the line is cleared, with the identity request as a fence, and it is asked again.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "gateway/links/line_text.h"
#include "gateway/links/reply_reader.h"
#include "gateway/links/wired_link.h"

namespace flyball {
namespace {

constexpr std::size_t kUsualNumberBytes = 5, kSpareReplyBytes = 64;
// Short enough to try both of two baud rates after an Arduino's restart.
constexpr double kBaudTrialS = 0.4;

std::size_t UsualLength(const std::optional<LineTemplate>& pattern) {
  if (!pattern) return 0;
  std::size_t length = pattern->end.size() + 1;
  for (const LineTemplate::Field& field : pattern->fields)
    length += field.before.size() + kUsualNumberBytes;
  return length;
}

class TemplateLink final : public WiredLink {
 public:
  TemplateLink(const RigFile& file, const TemplateSpec& protocol)
      : WiredLink(file),
        protocol_(protocol),
        reader_(wire_),
        unasked_(spec_.outputs.size()),
        heard_(protocol_.reads.size()),
        scratch_(kMaxSignals) {
    for (int i = 0; i < std::ssize(protocol_.writes); ++i) write_turns_.push_back({i, i});
    for (const auto& [name, value] : protocol_.settings) {
      settings_.push_back(
          {LineTemplate{.end = absl::StrCat(name, " ", value)}, LineTemplate{{{"", 0}}}});
    }
  }

  double cycle_time_s() const noexcept override {
    return TrafficOf(protocol_.reads).seconds + write_traffic().seconds;
  }

  Traffic write_traffic() const noexcept override {
    Traffic traffic = TrafficOf(protocol_.writes);
    if (!protocol_.heartbeat.empty())
      traffic.seconds += wire_.Gap() + wire_.WireTime(protocol_.heartbeat.size() + 1);
    return traffic;
  }

  std::string DescribeSettings() const override {
    if (!takes_settings()) return "";
    const auto format = [](std::string* text, const TemplateSpec::Setting& setting) {
      absl::StrAppend(text, setting.name, " = ", setting.value);
    };
    return absl::StrCat("The board's settings are ",
                        absl::StrJoin(protocol_.settings, " and ", format), ".");
  }

 private:
  Traffic TrafficOf(const std::vector<LineExchange>& exchanges) const noexcept {
    Traffic traffic;
    for (const LineExchange& exchange : exchanges) {
      if (!exchange.request) continue;
      traffic.requests += exchange.reply.has_value();
      traffic.seconds +=
          wire_.Gap() + wire_.WireTime(UsualLength(exchange.request) + UsualLength(exchange.reply));
    }
    return traffic;
  }

  // A TCLab's firmware gained its settings together with its readbacks.
  bool takes_settings() const noexcept { return !settings_.empty() && !lacks_readback(0); }

  bool IsIdentity(std::string_view line) const {
    return !protocol_.identity.empty() && line.find(protocol_.identity) != line.npos;
  }

  bool IsReply(std::string_view line) const {
    const auto answers = [&](const LineExchange& exchange) {
      return exchange.request && exchange.reply && Match(*exchange.reply, line);
    };
    return std::ranges::any_of(protocol_.reads, answers) ||
           std::ranges::any_of(protocol_.writes, answers) ||
           std::ranges::any_of(protocol_.readbacks, answers);
  }

  // Passes lines to `done` until it returns true. Readings that come unasked are kept.
  template <typename Done>
  LinkError Listen(Instant deadline, Done done) noexcept {
    const Instant latest =
        After(spec_.timeout_s, std::max(deadline, Now()));  // If it never pauses.
    for (std::string_view line; Now() < latest;) {
      if (const LinkError error = reader_.Next(deadline, line); error != LinkError::kNone)
        return error;
      for (std::size_t i = 0; i < heard_.size(); ++i) {
        if (!protocol_.reads[i].request && Match(*protocol_.reads[i].reply, line, unasked_))
          heard_[i] = true;
      }
      if (done(line)) return LinkError::kNone;
    }
    return LinkError::kTimeout;
  }

  // As Listen, but a failure is noted with whatever else the board said.
  template <typename Done>
  LinkError Expect(Instant deadline, Done done) noexcept {
    other_.Clear();
    const LinkError error = Listen(deadline, [&](std::string_view line) {
      other_.Clear().Text(line);
      return done(line);
    });
    if (error != LinkError::kTimeout) return error == LinkError::kNone ? error : wire_.Fail(error);
    if (other_.text().empty()) other_.Text(wire_.port().received());
    return wire_.Fail(other_.text().empty() ? error : LinkError::kBadReply, other_.text());
  }

  // Takes in what has arrived, and after a timeout waits a while for the late reply.
  void Settle(Instant deadline) noexcept {
    const auto count = [this](std::string_view line) {
      return owed_ > 0 && IsReply(line) && --owed_ == 0;
    };
    if (owed_ > 0) Listen(std::min(quiet_until_, deadline), count);
    Listen({}, [](std::string_view) { return false; });
  }

  LinkError Send(LineText& line, Instant deadline) noexcept {
    wire_.SetSubject("`%.*s`", static_cast<int>(line.text().size()), line.text().data());
    return wire_.Send(line.Text(protocol_.line_end).text(), deadline);
  }

  Instant ReplyDeadline(const LineExchange& exchange, Instant deadline) const noexcept {
    return wire_.ReplyDeadline(
        UsualLength(exchange.request) + UsualLength(exchange.reply) + kSpareReplyBytes, deadline);
  }

  LinkError Identify(Instant deadline) noexcept {
    if (protocol_.identity.empty()) return LinkError::kNone;
    const LinkError error = Send(request_.Clear().Text(protocol_.identity_request), deadline);
    if (error != LinkError::kNone) return error;
    return Expect(ReplyDeadline({}, deadline),
                  [this](std::string_view line) { return IsIdentity(line); });
  }

  // Sends the request with `values` in it, and leaves the reply's numbers in scratch_.
  LinkError Ask(const LineExchange& exchange, std::span<const double> values, Instant deadline,
                bool may_repeat = true) noexcept {
    Settle(deadline);
    // A line that began before the request is not its answer.
    bool begun = reader_.has_partial_line();
    LinkError error =
        Send(request_.Clear().Fill(*exchange.request, values, spec_.inputs), deadline);
    if (error != LinkError::kNone || !exchange.reply) return error;
    std::optional<Instant> passed_over;
    bool answered = false;
    const auto hear = [&](std::string_view line) {
      const bool repays = owed_ > 0 && IsReply(line);
      owed_ -= repays;
      if (!std::exchange(begun, false) && !repays)
        return answered = Match(*exchange.reply, line, scratch_);
      passed_over = Now();
      return true;
    };
    // The board starts on this request only after the older ones, so each renews the timeout.
    while (!answered && error == LinkError::kNone)
      error = Expect(ReplyDeadline(exchange, deadline), hear);
    if (answered) return error;
    ++owed_;
    if (!passed_over) {
      quiet_until_ = std::min(After(wire_.guard_s()), deadline);
    } else if (Now() >= After(spec_.timeout_s, *passed_over)) {
      may_repeat &= Now() < deadline;
      if (may_repeat && Identify(deadline) != LinkError::kNone) return error;
      owed_ = 0;
      if (may_repeat) return Ask(exchange, values, deadline, false);
    }
    return error;
  }

  // Each rate gets two tries in a row: the first may only clear what the other has left behind.
  LinkError FindBaud(Instant deadline) noexcept {
    if (spec_.serial.other_baud == 0) return Identify(deadline);
    const LinkError error = Identify(std::min(deadline, After(kBaudTrialS)));
    failed_greetings_ = error == LinkError::kNone ? 0 : failed_greetings_ + 1;
    if (failed_greetings_ > 0 && failed_greetings_ % 2 == 0) wire_.port().TryOtherBaud();
    return error;
  }

  LinkError Greet(Instant deadline) noexcept override {
    owed_ = 0;
    settings_due_ = true;
    Settle(deadline);
    LinkError error = protocol_.identity.empty() ? ReadRaw(deadline, scratch_) : FindBaud(deadline);
    // A board that was starting may now answer the earlier attempts too.
    for (bool chatter = std::exchange(retrying_, error != LinkError::kNone);
         chatter && !retrying_;) {
      chatter = Listen(ReplyDeadline({}, deadline),
                       [this](std::string_view line) {
                         return IsIdentity(line) || IsReply(line);
                       }) == LinkError::kNone &&
                Now() < deadline;
    }
    return error;
  }

  // The loop that was here may be owed a reply.
  void Inherit() noexcept override {
    Listen(After(std::min(wire_.guard_s(), 0.02)), [](std::string_view) { return false; });
  }

  LinkError AwaitUnasked(std::size_t read, Instant deadline) noexcept {
    wire_.SetSubject("with a line of readings");
    Settle({});
    if (heard_[read]) return LinkError::kNone;
    return Expect(ReplyDeadline(protocol_.reads[read], deadline),
                  [&](std::string_view) -> bool { return heard_[read]; });
  }

  LinkError ReadRaw(Instant deadline, std::span<double> raw) noexcept override {
    if (Now() > After(2 * rig_.period_s + spec_.timeout_s, last_read_)) {
      // What piled up while nobody listened is old, and the port may have dropped the rest.
      Settle({});
      std::fill(heard_.begin(), heard_.end(), false);
      if (reader_.has_partial_line() && owed_ == 0) reader_.SpoilLine();
    }
    LinkError worst = LinkError::kNone;
    for (std::size_t i = 0; i < heard_.size() && worst == LinkError::kNone; ++i) {
      const LineExchange& read = protocol_.reads[i];
      worst = read.request ? Ask(read, {}, deadline) : AwaitUnasked(i, deadline);
      heard_[i] = false;
      for (const LineTemplate::Field& field : read.reply->fields) {
        if (worst != LinkError::kNone || field.signal < 0) continue;
        raw[field.signal] = (read.request ? scratch_ : unasked_)[field.signal];
      }
    }
    last_read_ = Now();
    return worst;
  }

  // A reply that repeats an input must agree with the command, to the board's own rounding.
  LinkError CheckEcho(const LineTemplate& reply, std::span<const double> raw) noexcept {
    for (const LineTemplate::Field& field : reply.fields) {
      const int i = field.signal;
      if (i < 0) continue;
      const double tolerance = 0.01 * rig_.inputs[i].span() / std::abs(spec_.inputs[i].scale);
      if (std::abs(scratch_[i] - raw[i]) <= tolerance) continue;
      ++owed_;  // It may have been an older reply, with the right one to follow.
      return wire_.Fail(LinkError::kBadReply, other_.text());
    }
    return LinkError::kNone;
  }

  LinkError SendSettings(Instant deadline) noexcept {
    for (std::size_t i = 0; i < settings_.size(); ++i) {
      if (const LinkError error = Ask(settings_[i], {}, deadline); error != LinkError::kNone)
        return error;
      if (scratch_[0] != protocol_.settings[i].value)
        return wire_.Fail(LinkError::kBadReply, other_.text());
    }
    settings_due_ = false;
    return LinkError::kNone;
  }

  LinkError WriteRaw(Instant deadline, std::span<double> raw) noexcept override {
    // The settings scale the inputs, so switching off need not wait for them.
    const bool on = std::ranges::any_of(raw, [](double value) { return value != 0; });
    LinkError worst =
        on && settings_due_ && takes_settings() ? SendSettings(deadline) : LinkError::kNone;
    worst = std::max(worst, turns_.Take(write_turns_, deadline, [&](int i) {
      const LineExchange& write = protocol_.writes[i];
      const LinkError error = Ask(write, raw, deadline);
      return error == LinkError::kNone && write.reply ? CheckEcho(*write.reply, raw) : error;
    }));
    if (worst != LinkError::kNone || protocol_.heartbeat.empty()) return worst;
    return Send(request_.Clear().Text(protocol_.heartbeat), deadline);
  }

  LinkError ReadBackRaw(Instant deadline, std::span<double> raw) noexcept override {
    LinkError error = LinkError::kNone;
    for (int i = 0; i < std::ssize(raw) && error == LinkError::kNone; ++i) {
      if (!reads_back(i)) continue;
      error = Ask(protocol_.readbacks[i], {}, deadline);
      if (error == LinkError::kNone) raw[i] = scratch_[i];
      error = NoteReadback(i, error, deadline);
    }
    return error;
  }

  void Forget(Instant deadline) noexcept override {
    Settle(deadline);
    owed_ = 0;
  }

  const TemplateSpec protocol_;
  ReplyReader reader_;
  LineText request_, other_;
  std::vector<double> unasked_;
  std::vector<bool> heard_;  // For each read: it has come unasked since it was last used.
  std::vector<double> scratch_;
  std::vector<LineExchange> settings_;  // For each of the protocol's.
  bool settings_due_ = false;
  int failed_greetings_ = 0;
  int owed_ = 0;
  bool retrying_ = false;
  Instant quiet_until_, last_read_;
};

}  // namespace

std::unique_ptr<Link> MakeLinkFor(const RigFile& file, const TemplateSpec& protocol) {
  return std::make_unique<TemplateLink>(file, protocol);
}

}  // namespace flyball
