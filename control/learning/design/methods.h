// The methods that design a controller on the twin. See problem.h.
#pragma once

#include "absl/status/statusor.h"
#include "control/learning/problem.h"
#include "control/runtime/policy.h"

namespace flyball {

absl::StatusOr<Policy> LearnLookAhead(Problem& problem);
absl::StatusOr<Policy> LearnActor(Problem& problem);
absl::StatusOr<Policy> LearnPid(Problem& problem);

}  // namespace flyball
