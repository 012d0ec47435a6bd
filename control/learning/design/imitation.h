#pragma once

#include "absl/status/statusor.h"
#include "control/learning/context.h"
#include "control/learning/validation/setpoint_course.h"
#include "control/runtime/policy.h"

namespace flyball {

// An actor with a reservoir of `units`, whose readout is fitted by least squares to the moves of
// the look-ahead policy `teacher` on the twin. The linear law stays if it does better.
absl::StatusOr<Policy> Imitate(const Policy& teacher, const SetpointCourse& course, int hold,
                               int units, const Context& context);

}  // namespace flyball
