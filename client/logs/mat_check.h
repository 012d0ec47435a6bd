#pragma once

#include <string>

#include "absl/status/status.h"

namespace flyball {

absl::Status DamagedMatError(const std::string& path);

// Refuses a level 5 MATLAB file that matio would misread, crash on or fill the memory with. matio
// believes an array's dimensions, recurses without bound and keeps something of every array.
absl::Status CheckMatFile(const std::string& path);

}  // namespace flyball
