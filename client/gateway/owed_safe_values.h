#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace flyball {

// Writes the safe values that a gateway on this machine still owed when it died: to the device of
// the rig file if `rig_path` is not empty, and otherwise to those of the rig's runs. Actuators that
// a gateway has are left alone. Returns the addresses of the devices that were owed them and have
// confirmed them, or an error that names one that has not.
absl::StatusOr<std::vector<std::string>> WriteOwedSafeValues(const std::string& rig_name,
                                                             const std::string& rig_path);

// Whether a run of this rig has begun on this machine, and its device has not been made safe since.
bool OwesSafeValues(const std::string& rig_name);

}  // namespace flyball
