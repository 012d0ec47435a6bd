// Flyball's own serial protocol, described in docs/connecting.md. Each line has a number and a
// checksum, so a late or damaged reply is simply not the one that is awaited.
#include <algorithm>
#include <cmath>
#include <utility>

#include "gateway/links/line_text.h"
#include "gateway/links/reply_reader.h"
#include "gateway/links/wired_link.h"

namespace flyball {
namespace {

constexpr std::size_t kEnvelopeBytes = 11;  // "123 R*ABCD\n"
constexpr std::size_t kUsualNumberBytes = 5, kLongNumberBytes = 16;

class NativeLineLink final : public WiredLink {
 public:
  NativeLineLink(const RigFile& file, const FirmwareSpec& protocol)
      : WiredLink(file),
        protocol_(protocol),
        reader_(wire_),
        input_at_(LinePlaces(spec_.inputs), -1),
        in_force_(spec_.inputs.size(), NAN) {
    for (int i = 0; i < std::ssize(spec_.inputs); ++i) {
      input_at_[spec_.inputs[i].index] = i;
      safe_.push_back(Quantise(i, *rig_.inputs[i].safe));
    }
  }

  double cycle_time_s() const noexcept override {
    const std::size_t numbers = 2 * spec_.inputs.size() + LinePlaces(spec_.outputs);
    return 2 * wire_.Gap() + wire_.WireTime(4 * kEnvelopeBytes + numbers * kUsualNumberBytes);
  }

  Traffic write_traffic() const noexcept override {
    return {1, wire_.Gap() +
                   wire_.WireTime(2 * (kEnvelopeBytes + spec_.inputs.size() * kUsualNumberBytes))};
  }

 private:
  LineText& Begin(std::string_view command) noexcept {
    sequence_ = (sequence_ + 1) % 1000;
    command_ = command;
    wire_.SetSubject("Flyball's request %c", command[0]);
    return request_.Clear().Number(sequence_).Text(" ").Text(command);
  }

  void AddInputs(std::span<const double> raw) noexcept {
    for (const int i : input_at_) {
      i < 0 ? request_.Text(" -") : request_.Text(" ").Number(raw[i], spec_.inputs[i].decimals);
    }
  }

  // Sends request_. `reply` becomes what follows the number and the letter.
  LinkError Ask(Instant deadline, std::string_view& reply) noexcept {
    const std::string_view sent = request_.Seal().text();
    if (const LinkError error = wire_.Send(sent, deadline); error != LinkError::kNone) return error;
    const std::size_t numbers = command_ == "R" ? board_outputs_ : input_at_.size();
    deadline = wire_.ReplyDeadline(sent.size() + 4 * kEnvelopeBytes + numbers * kLongNumberBytes,
                                   deadline);
    bool garbled = false;
    for (std::string_view line; true;) {
      const LinkError error = reader_.Next(deadline, line);
      if (error == LinkError::kDisconnected) return wire_.Fail(error);
      if (error != LinkError::kNone) break;
      // A reply's letter is in lower case, so that an echo of the request is not one.
      reply = Unseal(line).value_or("");
      const bool ours = TakeNumber(reply) == sequence_;
      const std::string_view letter = TakeWord(reply);
      if (ours && letter == "e")
        return wire_.Fail(LinkError::kRefused, reply.substr(!reply.empty()));
      if (ours && letter.size() == 1 && letter[0] == command_[0] - 'A' + 'a')
        return LinkError::kNone;
      if (letter.empty()) garbled = wire_.Fail(LinkError::kBadReply, line) != LinkError::kNone;
      if (Now() >= deadline && !reader_.has_partial_line()) break;
    }
    if (garbled) return LinkError::kBadReply;
    return wire_.Fail(reader_.has_partial_line() ? LinkError::kBadReply : LinkError::kTimeout,
                      wire_.port().received());
  }

  LinkError Greet(Instant deadline) noexcept override {
    armed_ = false;
    std::ranges::fill(in_force_, NAN);
    Begin("I");
    std::string_view reply;
    if (const LinkError error = Ask(deadline, reply); error != LinkError::kNone) return error;
    std::string_view rest = reply;
    const std::optional<double> version = TakeNumber(rest), inputs = TakeNumber(rest),
                                outputs = TakeNumber(rest);
    if (version == kLineProtocolVersion && inputs >= input_at_.size() &&
        outputs >= LinePlaces(spec_.outputs) && outputs <= kMaxSignals &&
        rest.find(protocol_.identity) != rest.npos) {
      board_outputs_ = *outputs;
      return LinkError::kNone;
    }
    wire_.SetSubject("the check for version %d, %zu inputs, %d outputs and the name '%s'",
                     kLineProtocolVersion, input_at_.size(), LinePlaces(spec_.outputs),
                     protocol_.identity.c_str());
    return wire_.Fail(LinkError::kBadReply, reply.substr(!reply.empty()));
  }

  // Takes the numbers of `channels` from a reply that lists all the board's.
  LinkError Pick(std::string_view reply, const std::vector<Channel>& channels,
                 std::span<double> raw) noexcept {
    std::array<double, kMaxSignals> numbers;
    std::string_view rest = reply;
    for (int place = 0, places = LinePlaces(channels); place < places; ++place) {
      std::string_view word = TakeWord(rest);
      const std::optional<double> number = TakeNumber(word);
      if (!number || !word.empty()) return wire_.Fail(LinkError::kBadReply, reply);
      numbers[place] = *number;
    }
    for (std::size_t i = 0; i < raw.size(); ++i) {
      if (command_ == "R" || std::isfinite(numbers[channels[i].index]))
        raw[i] = numbers[channels[i].index];
    }
    return LinkError::kNone;
  }

  LinkError ReadRaw(Instant deadline, std::span<double> raw) noexcept override {
    Begin("R");
    std::string_view reply;
    const LinkError error = Ask(deadline, reply);
    return error == LinkError::kNone ? Pick(reply, spec_.outputs, raw) : error;
  }

  LinkError WriteRaw(Instant deadline, std::span<double> raw) noexcept override {
    const bool was_armed = armed_;
    std::string_view reply;
    if (!armed_) {
      Begin("S").Text(" ").Number(std::ceil(1000 * protocol_.watchdog_s));
      AddInputs(safe_);
      const LinkError error = Ask(deadline, reply);
      if (error == LinkError::kRefused) return error;
      armed_ = error == LinkError::kNone;
    }
    Begin("W");
    AddInputs(raw);
    LinkError error = Ask(deadline, reply);
    if (error == LinkError::kRefused && was_armed) {  // The board has restarted.
      armed_ = false;
      return WriteRaw(deadline, raw);
    }
    if (error == LinkError::kNone) error = Pick(reply, spec_.inputs, raw);
    if (error == LinkError::kNone) std::ranges::copy(raw, in_force_.begin());
    return error;
  }

  // The reply to a write has the values in force, so this needs no request.
  LinkError ReadBackRaw(Instant /*deadline*/, std::span<double> raw) noexcept override {
    std::ranges::copy(in_force_, raw.begin());
    return LinkError::kNone;
  }

  const FirmwareSpec protocol_;
  ReplyReader reader_;
  std::vector<int> input_at_;  // By place in the line; −1 where the rig has none.
  std::vector<double> safe_, in_force_;
  LineText request_;
  std::string_view command_;
  // Not 0, so that a guardian does not take a reply to the loop it replaces for its own.
  int sequence_ = Now().time_since_epoch() / std::chrono::microseconds(1) % 1000;
  int board_outputs_ = 0;
  bool armed_ = false;  // The board knows the safe values and the watchdog's time.
};

}  // namespace

std::unique_ptr<Link> MakeLinkFor(const RigFile& file, const FirmwareSpec& protocol) {
  return std::make_unique<NativeLineLink>(file, protocol);
}

}  // namespace flyball
