// Rig files that are compiled into the program.
#pragma once

#include <string>

#include "absl/status/statusor.h"

namespace flyball {

// The text of deploy/rigs/NAME.toml.
absl::StatusOr<std::string> ExampleRig(const std::string& name);

// A commented file for a rig that speaks this protocol.
absl::StatusOr<std::string> RigTemplate(const std::string& protocol_name);

}  // namespace flyball
