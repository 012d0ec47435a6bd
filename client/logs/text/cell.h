// What one cell of a text log holds.
#pragma once

#include <charconv>
#include <cmath>
#include <string>
#include <string_view>

namespace flyball {

// The common case, kept inline for speed: a finite number with a decimal point and nothing else.
inline bool ParsePlainNumber(std::string_view cell, double& value) {
  const char* const end = cell.data() + cell.size();
  const std::from_chars_result result = std::from_chars(cell.data(), end, value);
  return result.ptr == end && result.ec == std::errc() && std::isfinite(value);
}

// NaN, N/A and the like are kEmpty. True, on, false and off are kSwitch.
enum class CellKind { kEmpty, kNumber, kClock, kSwitch, kText };

// A cell seen alone, whatever the rest of its column is like.
struct Cell {
  CellKind kind = CellKind::kEmpty;
  double value = NAN;      // Of a number or a switch.
  char mark = 0;           // What was taken for the number's decimal mark.
  bool may_group = false;  // That mark could be between thousands, as in 1,200.
  bool grouped = false;    // It has a point or comma that must be, as in 1,200.5.
  std::string unit;

  bool is_value() const { return kind == CellKind::kNumber || kind == CellKind::kClock; }
};

// `time_format` is the user's, if any.
Cell Examine(std::string_view text, std::string_view time_format = {});

}  // namespace flyball
