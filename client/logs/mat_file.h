// matio's handles with owners, and its messages kept off the terminal.
#pragma once

#include <matio.h>

#include <memory>
#include <string>
#include <utility>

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
  Mat_LogInitFunc("flyball", [](int /*level*/, char* message) { complaint = message; });
  return std::exchange(complaint, "");
}

}  // namespace flyball
