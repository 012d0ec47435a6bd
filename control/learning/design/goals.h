#pragma once

#include "absl/status/statusor.h"
#include "control/rig/report.h"
#include "control/rig/rig.h"
#include "control/runtime/twin.h"

namespace flyball {

// From 10 for an aggressiveness of 0, through the default 0.1, to 0.001 for 1.
double MoveWeightForAggressiveness(double aggressiveness);

// The largest move weight with which look-ahead settles a step of half the range on the twin within
// the task's settling time. If none does, the report says how close it comes.
absl::StatusOr<double> MoveWeightForSettlingTime(const Rig& rig, const Twin& twin, Report& report);

}  // namespace flyball
