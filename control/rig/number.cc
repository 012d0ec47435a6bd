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
  if (!absl::SimpleAtod({text.data(), text.size()}, &value) || !std::isfinite(value)) return {};
  return value;
}

}  // namespace flyball
