#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "control/learning/context.h"
#include "control/learning/identification/identify.h"
#include "control/runtime/policy.h"

namespace flyball {

// FailedPrecondition, with a clause, if the twin gives no ground for a controller: the inputs do
// not explain a tracked output, or cannot move it through the task's range.
absl::Status CheckControllable(const Rig& rig, const Identification& identification,
                               Report& report);

struct Judgement {
  Verdict verdict;  // Its reason is a clause.
  int hold = 0;     // Samples in which the policy completes a step on the twin.
};

// Accepts a policy that completes the course on the twin and on every member of its ensemble, and
// on the twin with errors of gain and delay.
absl::StatusOr<Judgement> Judge(const Policy& policy, const Rig& rig,
                                const Identification& identification, std::uint64_t seed,
                                const Context& context);

}  // namespace flyball
