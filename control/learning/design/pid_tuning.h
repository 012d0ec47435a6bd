#pragma once

#include "control/learning/validation/setpoint_course.h"
#include "control/runtime/policy.h"

namespace flyball {

// The decoupled PID with the least cost on the course's tour, on the twin as it is and with more
// gain and delay, and with the reference lead that follows a path best. `hold` is about as long as
// a good controller needs for a step.
Policy TunePid(const SetpointCourse& course, int hold);

}  // namespace flyball
