// The texts from which C is exported, compiled into the program.
#pragma once

#include <string>
#include <string_view>

namespace flyball {

// The file templates/NAME.in.
std::string_view Template(std::string_view name);

// A kernel's header with those that it includes, as one text.
std::string KernelSource(std::string_view kernel);

// The source with the type fb_readonly in place of each `const fb_real*`.
std::string WithFlashPointers(const std::string& source);

// Macros that send the <math.h> calls in `source` to the functions for float.
std::string SinglePrecisionMath(std::string_view source);

}  // namespace flyball
