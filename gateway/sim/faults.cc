#include "gateway/sim/faults.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "gateway/links/line_text.h"

namespace flyball {
namespace {

constexpr double kLargest = 1e6;

bool HoldSensor(std::string_view words, bool with_value, Bench& bench) {
  const std::size_t split = with_value ? std::min(words.rfind(' '), words.size()) : words.size();
  const std::string name(absl::StripAsciiWhitespace(std::string(words.substr(0, split))));
  std::string_view number = words.substr(split);
  const std::optional<double> value = TakeNumber(number);
  const std::vector<Output>& outputs = bench.rig().outputs;
  const auto output = std::ranges::find(outputs, name, &Output::name);
  if (output == outputs.end() || value.has_value() != with_value) return false;
  bench.Hold(output - outputs.begin(), value);
  return true;
}

bool Inject(std::string_view kind, std::string_view words, Faults& faults, Bench& bench) {
  if (kind == "stick" || kind == "set") return HoldSensor(words, kind == "set", bench);
  const double first = TakeNumber(words).value_or(1), second = TakeNumber(words).value_or(1);
  if (!TakeWord(words).empty() ||
      !(first >= 0 && first <= kLargest && second >= 0 && second <= kLargest))
    return false;
  if (kind == "late") {
    faults.late_s = first;
    faults.late = second;
  } else if (kind == "split") {
    faults.split_s = first;
  } else if (kind == "drop") {
    faults.dropped = first;
  } else if (kind == "corrupt") {
    faults.corrupt = first;
  } else if (kind == "deaf") {
    faults.deaf_until = After(first);
  } else if (kind == "unplug") {
    faults.unplugged_until = After(first);
  } else if (kind == "echo") {
    faults.echo = true;
  } else if (kind == "clear") {
    faults = {};
    bench.Release();
  } else {
    return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<std::string> InjectFault(std::string_view command, Faults& faults, Bench& bench) {
  std::string_view words = command;
  const std::string_view kind = TakeWord(words);
  if (kind == "status") return bench.Status();
  if (Inject(kind, words, faults, bench)) return "ok";
  return absl::InvalidArgumentError(
      absl::StrCat("Cannot read the fault `", std::string(command), "`. See flyball-sim --help."));
}

}  // namespace flyball
