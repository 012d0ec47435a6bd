// The server's log: one line of key=value pairs for each event, on standard error.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include "absl/status/status.h"

namespace flyball {

// Empty values are left out, and long ones are cut short.
void Log(const char* event, std::initializer_list<std::pair<const char*, std::string>> fields = {});

// For failures that have no caller to go back to. Does nothing if `status` is OK.
void LogFailure(const char* event, const absl::Status& status);

}  // namespace flyball
