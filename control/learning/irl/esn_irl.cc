#include "control/learning/irl/esn_irl.h"

#include "control/rig/status.h"

namespace flyball {

absl::StatusOr<Learner> EsnIrlLearner(Options& options, const Rig& rig) {
  ASSIGN_OR_RETURN(const IrlSettings settings, ReadIrlSettings(options, rig));
  const auto learn = rig.task.irl ? LearnTracking : LearnServo;
  return [=](Problem& problem) { return learn(problem, settings); };
}

}  // namespace flyball
