#pragma once

#include <span>
#include <string>
#include <string_view>

namespace flyball {

// Ends a message about an unknown name: " Did you mean `x`?" if one of `known` is close to it, and
// otherwise " Expected one of: x, y.".
std::string Suggest(std::string_view name, std::span<const std::string> known);

}  // namespace flyball
