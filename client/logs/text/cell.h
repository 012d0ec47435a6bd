// What one cell of a text log holds.
#pragma once

#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

namespace flyball {

// How a column writes its numbers.
struct NumberStyle {
  char decimal = '.';
  bool grouped = false;  // The other mark may stand alone between thousands, as in 1,200.
  std::string unit;      // May follow each number.
};

// The common case, kept inline for speed: a finite number with a decimal point and nothing else.
inline bool ParsePlainNumber(std::string_view cell, double& value) {
  const char* const end = cell.data() + cell.size();
  const std::from_chars_result result = std::from_chars(cell.data(), end, value);
  return result.ptr == end && result.ec == std::errc() && std::isfinite(value);
}

std::optional<double> ParseStyledNumber(std::string_view cell, const NumberStyle& style);

// NaN, N/A and the like.
bool MeansNoValue(std::string_view cell);

// True, on, false or off, as 1 or 0.
std::optional<double> ParseSwitch(std::string_view cell);

enum class CellKind { kEmpty, kNumber, kClock, kSwitch, kText };

// A cell seen alone, before its column's style is known.
struct CellClue {
  CellKind kind = CellKind::kEmpty;
  char mark = 0;           // The last point or comma of a number.
  bool may_group = false;  // That mark could be between thousands, as in 1,200.
  bool grouped = false;    // It has another mark that must be, as in 1,200.5.
  std::string_view unit;

  bool is_value() const { return kind == CellKind::kNumber || kind == CellKind::kClock; }
};

CellClue Examine(std::string_view cell);

}  // namespace flyball
