#include "control/rig/number.h"

#include <charconv>
#include <cmath>

#include "absl/strings/numbers.h"

namespace flyball {

void AppendNumber(double value, std::string& text) {
  char digits[32];
  text.append(digits, std::to_chars(digits, digits + sizeof digits, value).ptr);
}

std::string FormatNumber(double value) {
  std::string text;
  AppendNumber(value, text);
  return text;
}

std::optional<double> ParseNumber(std::string_view text) {
  double value = 0;
  // from_chars is three times as fast, but takes no blank or plus sign, and nothing that
  // underflows.
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool read = (error == std::errc() && end == text.data() + text.size()) ||
                    absl::SimpleAtod({text.data(), text.size()}, &value);
  return read && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace flyball
