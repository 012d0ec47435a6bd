#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace flyball {

// The text of deploy/rigs/NAME.toml, which is compiled into the program.
absl::StatusOr<std::string> ExampleRig(const std::string& name);

}  // namespace flyball
