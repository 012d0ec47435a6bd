#include "control/learning/irl/esn_irl.h"

#include "control/rig/status.h"

namespace flyball {

absl::StatusOr<Policy> LearnEsnIrl(Problem& problem) {
  ASSIGN_OR_RETURN(const IrlSettings settings, ReadIrlSettings(problem));
  return problem.rig.task.irl ? LearnTracking(problem, settings) : LearnServo(problem, settings);
}

}  // namespace flyball
