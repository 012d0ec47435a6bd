#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace flyball {

// The shortest text that reads back as exactly `value`.
std::string FormatNumber(double value);
void AppendNumber(double value, std::string& text);

// A finite number with a decimal point, optionally between blanks.
std::optional<double> ParseNumber(std::string_view text);

}  // namespace flyball
