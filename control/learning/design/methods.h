// The methods that design a controller on the twin.
#pragma once

#include "absl/status/statusor.h"
#include "control/learning/options.h"
#include "control/learning/problem.h"

namespace flyball {

absl::StatusOr<Learner> LookAheadLearner(Options& options, const Rig& rig);
absl::StatusOr<Learner> ActorLearner(Options& options, const Rig& rig);
absl::StatusOr<Learner> PidLearner(Options& options, const Rig& rig);

}  // namespace flyball
