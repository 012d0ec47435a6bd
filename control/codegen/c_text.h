// Pieces of C source.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace flyball {

enum class Precision { kDouble, kSingle };

// A constant that reads back as exactly `value`, or as the nearest float.
std::string CNumber(double value, Precision precision = Precision::kDouble);

// "1.0, 2.5"
std::string CList(std::span<const double> values);

// The body of an array's initialiser, in indented lines.
std::string CLines(std::span<const double> values, Precision precision = Precision::kDouble);

// A user's text, without anything that could end, continue or disguise a /* comment */.
std::string CommentText(std::string_view text);

}  // namespace flyball
