#include "control/codegen/c_text.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "control/rig/number.h"

namespace flyball {
namespace {

constexpr int kLineWidth = 100;

// Compilers warn about constants that overflow or underflow.
float NearestFloat(double value) {
  return std::abs(value) < FLT_MIN ? 0 : std::clamp<double>(value, -FLT_MAX, FLT_MAX);
}

}  // namespace

std::string CNumber(double value, Precision precision) {
  if (precision == Precision::kSingle) return absl::StrFormat("%.8ef", NearestFloat(value));
  const std::string text = FormatNumber(value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string CList(std::span<const double> values) {
  return absl::StrJoin(values, ", ",
                       [](std::string* text, double value) { *text += CNumber(value); });
}

std::string CLines(std::span<const double> values, Precision precision) {
  std::string text, line;
  for (const double value : values) {
    const std::string item = " " + CNumber(value, precision) + ",";
    if (line.size() + item.size() >= kLineWidth) text += " " + std::exchange(line, "") + "\n";
    line += item;
  }
  return line.empty() ? text : text + " " + line + "\n";
}

std::string CommentText(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    // U+2000 to U+207F hold the characters that reorder or break a line.
    const bool layout = text.starts_with("\xE2\x80") || text.starts_with("\xE2\x81");
    const char c = text.front();
    safe += layout || absl::ascii_iscntrl(c) || c == '*' || c == '?' || c == '\\' ? '_' : c;
    text.remove_prefix(std::min<std::size_t>(layout ? 3 : 1, text.size()));
  }
  return safe;
}

}  // namespace flyball
