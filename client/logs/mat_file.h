// What it takes to use matio safely: owners for its handles, its messages kept off the terminal,
// and a check of the file.
#pragma once

#include <matio.h>

#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"

namespace flyball {

struct MatDeleter {
  void operator()(mat_t* file) const { Mat_Close(file); }
  void operator()(matvar_t* variable) const { Mat_VarFree(variable); }
};
using MatFile = std::unique_ptr<mat_t, MatDeleter>;
using MatVariable = std::unique_ptr<matvar_t, MatDeleter>;

// What matio has complained of since the last call. Some faults, such as a file that is cut short,
// show only here.
inline std::string TakeMatComplaint() {
  static thread_local std::string complaint;
  Mat_LogInitFunc("flyball", [](int /*level*/, auto* message) { complaint = message; });
  return std::exchange(complaint, "");
}

absl::Status DamagedMatError(const std::string& path);

// Refuses a level 5 MATLAB file that matio would misread, crash on or fill the memory with. matio
// believes an array's dimensions, recurses without bound and keeps something of every array.
absl::Status CheckMatFile(const std::string& path);

}  // namespace flyball
