#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace flyball {

// Makes sure that a server is listening on the socket in FLYBALL_HOME, by starting
// flyball-server if none is, and returns its address. The server then stays for at least as long
// as this process does. Any number of processes may call this at once.
absl::StatusOr<std::string> EnsureLocalServer();

}  // namespace flyball
