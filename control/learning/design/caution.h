#pragma once

#include <functional>

#include "absl/status/statusor.h"
#include "control/learning/design/policies.h"
#include "control/learning/problem.h"
#include "control/learning/validation/course.h"

namespace flyball {

// Makes a policy for the course's twin, with the given move weight and observer haste.
using Designer = std::function<absl::StatusOr<Policy>(const Course&, Tuning)>;

// Fits the twin, and tries ever gentler tunings. Returns the first design that passes validation,
// or the task's own if none does, and leaves its judgement in the problem.
absl::StatusOr<Policy> Boldest(Problem& problem, const Designer& design);

}  // namespace flyball
