#pragma once

#include "absl/status/statusor.h"
#include "control/learning/context.h"
#include "control/learning/validation/setpoint_course.h"
#include "control/runtime/policy.h"

namespace flyball {

// An actor with a reservoir of `units`, whose readout is fitted by least squares to the moves of
// the look-ahead policy `teacher`: first on the teacher's own runs on the twin, then on the
// actor's, so that it also learns to recover from its mistakes (dataset aggregation; Ross et al.,
// 2011).
absl::StatusOr<Policy> Imitate(const Policy& teacher, const SetpointCourse& course, int hold,
                               int units, const Context& context);

}  // namespace flyball
