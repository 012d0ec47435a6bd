// Boards that speak in lines: Flyball's firmware, the TCLab's, and one described by templates.
#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "gateway/links/line_text.h"
#include "gateway/sim/device.h"

namespace flyball {
namespace {

constexpr int kSensorDecimals = 6;

class LineDevice : public SimulatedDevice {
 public:
  explicit LineDevice(Bench& bench) : bench_(bench), link_(bench.link()) {}

  std::optional<std::string> TakeRequest(std::string& received) final {
    const std::size_t end = received.find_first_of("\r\n", received.find_first_not_of("\r\n"));
    if (end == received.npos) return {};
    std::string request = received.substr(0, end + 1);
    received.erase(0, end + 1);
    return request;
  }

  std::string Answer(const std::string& request) final {
    return AnswerLine(std::string(absl::StripAsciiWhitespace(request)));
  }

 protected:
  virtual std::string AnswerLine(std::string_view line) = 0;

  Bench& bench_;
  const LinkSpec& link_;
};

class FlyballBoard final : public LineDevice {
 public:
  FlyballBoard(Bench& bench, const FirmwareSpec& protocol)
      : LineDevice(bench), name_(protocol.identity.empty() ? "flyball-sim" : protocol.identity) {}

 private:
  static std::string List(const std::vector<Channel>& channels, const std::vector<double>& raw) {
    std::vector<double> by_place(LinePlaces(channels));
    for (std::size_t i = 0; i < raw.size(); ++i) by_place[channels[i].index] = raw[i];
    std::string text;
    for (const double value : by_place) absl::StrAppendFormat(&text, " %.7g", value);
    return text;
  }

  std::optional<std::vector<double>> TakeInputs(std::string_view& words) const {
    std::vector<std::optional<double>> by_place;
    for (std::string_view word; !(word = TakeWord(words)).empty();)
      by_place.push_back(TakeNumber(word));
    by_place.resize(LinePlaces(link_.inputs));
    std::vector<double> raw;
    for (const Channel& input : link_.inputs) raw.push_back(by_place[input.index].value_or(NAN));
    if (std::ranges::all_of(raw, [](double value) { return std::isfinite(value); })) return raw;
    return {};
  }

  std::string Serve(std::string_view command, std::string_view words) {
    if (command == "I") {
      return absl::StrCat("i ", kLineProtocolVersion, " ", LinePlaces(link_.inputs), " ",
                          LinePlaces(link_.outputs), " ", name_);
    }
    if (command == "R") return "r" + List(link_.outputs, bench_.ReadRaw());
    if (command != "S" && command != "W") return "e unknown request";
    const double watchdog_ms = command == "S" ? TakeNumber(words).value_or(0) : 1;
    const std::optional<std::vector<double>> raw = TakeInputs(words);
    if (!raw || !(watchdog_ms > 0 && watchdog_ms < 2e9)) return "e bad number";
    if (command == "S") {
      for (std::size_t i = 0; i < raw->size(); ++i) bench_.SetSafeRaw(i, (*raw)[i]);
      bench_.SetWatchdog(watchdog_ms / 1000);
      armed_ = true;
      return "s";
    }
    if (!armed_) return "e send S first";
    for (std::size_t i = 0; i < raw->size(); ++i) bench_.WriteRaw(i, (*raw)[i]);
    bench_.FeedWatchdog();
    return "w" + List(link_.inputs, *raw);
  }

  std::string AnswerLine(std::string_view line) override {
    std::string_view words = Unseal(line).value_or("");
    const std::string_view sequence = TakeWord(words), command = TakeWord(words);
    if (command.empty()) return "";
    return std::string(
        LineText().Text(sequence).Text(" ").Text(Serve(command, words)).Seal().text());
  }

  const std::string name_;
  bool armed_ = false;
};

// Like the real one, it has no watchdog and takes "nan" for full power.
class Tclab final : public LineDevice {
 public:
  explicit Tclab(Bench& bench) : LineDevice(bench) { bench.SetWatchdog(0); }

 private:
  template <typename Signals>
  static int Find(const Signals& signals, std::string_view name) {
    const auto found = std::ranges::find(signals, name, &Signal::name);
    return found == signals.end() ? -1 : found - signals.begin();
  }

  std::string AnswerLine(std::string_view line) override {
    const std::string command = absl::AsciiStrToUpper(std::string(TakeWord(line)));
    const auto number = [](double value) { return absl::StrFormat("%.3f\r\n", value); };
    if (command == "VER") return "TCLab Firmware 2.0.1 flyball-sim\r\n";
    if (command == "T1" || command == "T2") {
      const int output = Find(bench_.rig().outputs, command);
      return number(output < 0 ? 0 : bench_.ReadRaw()[output]);
    }
    if (command == "P1" || command == "P2")  // The rig file's equations stand for their effect.
      return number(std::clamp(TakeNumber(line).value_or(0), 0.0, 255.0));
    if (command == "Q1" || command == "Q2" || command == "R1" || command == "R2") {
      const int input = Find(bench_.rig().inputs, "Q" + command.substr(1));
      const double power = std::max(0.0, std::min(100.0, TakeNumber(line).value_or(0)));
      if (input >= 0 && command[0] == 'Q') bench_.WriteRaw(input, power);
      return number(input < 0 ? power : bench_.RawInput(input));
    }
    for (std::size_t i = 0; i < link_.inputs.size(); ++i) bench_.WriteRaw(i, 0);
    return (command == "X" ? "Stop" : command) + "\r\n";
  }
};

class TemplatedBoard final : public LineDevice {
 public:
  TemplatedBoard(Bench& bench, const TemplateSpec& protocol)
      : LineDevice(bench),
        protocol_(protocol),
        sensors_(link_.outputs.size(), Channel{.decimals = kSensorDecimals}) {}

  bool announces() const override { return true; }
  std::string Announce() override {
    std::string lines;
    for (const LineExchange& read : protocol_.reads) {
      if (!read.request) lines += Reply(read, bench_.ReadRaw(), sensors_);
    }
    return lines;
  }

 private:
  static std::string Reply(const LineExchange& exchange, const std::vector<double>& raw,
                           const std::vector<Channel>& channels) {
    if (!exchange.reply) return "";
    return std::string(LineText().Fill(*exchange.reply, raw, channels).Text("\r\n").text());
  }

  std::string AnswerLine(std::string_view line) override {
    if (!protocol_.identity.empty() && line == protocol_.identity_request)
      return protocol_.identity + "\r\n";
    if (line == protocol_.heartbeat) bench_.FeedWatchdog();
    for (const LineExchange& read : protocol_.reads) {
      if (read.request && Match(*read.request, line))
        return Reply(read, bench_.ReadRaw(), sensors_);
    }
    std::vector<double> raw(link_.inputs.size());
    for (const LineExchange& readback : protocol_.readbacks) {
      if (!readback.request || !Match(*readback.request, line)) continue;
      for (std::size_t i = 0; i < raw.size(); ++i) raw[i] = bench_.RawInput(i);
      return Reply(readback, raw, link_.inputs);
    }
    for (const LineExchange& write : protocol_.writes) {
      if (!Match(*write.request, line, raw)) continue;
      for (const LineTemplate::Field& field : write.request->fields)
        bench_.WriteRaw(field.signal, raw[field.signal]);
      if (protocol_.heartbeat.empty()) bench_.FeedWatchdog();
      return Reply(write, raw, link_.inputs);
    }
    return "";
  }

  const TemplateSpec& protocol_;
  const std::vector<Channel> sensors_;
};

}  // namespace

std::unique_ptr<SimulatedDevice> MakeDeviceFor(Bench& bench, const FirmwareSpec& protocol) {
  return std::make_unique<FlyballBoard>(bench, protocol);
}

std::unique_ptr<SimulatedDevice> MakeDeviceFor(Bench& bench, const TemplateSpec& protocol) {
  return std::make_unique<TemplatedBoard>(bench, protocol);
}

std::unique_ptr<SimulatedDevice> MakeDeviceFor(Bench& bench, const TclabSpec& /*protocol*/) {
  return std::make_unique<Tclab>(bench);
}

}  // namespace flyball
