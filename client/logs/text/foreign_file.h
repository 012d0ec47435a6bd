// The files that people mistake for text logs.
#pragma once

#include <string_view>

namespace flyball {

// From a file's first bytes: what it is and what to do with it, to follow "FILE is ". Empty if it
// is of no such kind.
std::string_view DescribeForeignFile(std::string_view bytes);

}  // namespace flyball
