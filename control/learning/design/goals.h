#pragma once

#include "control/learning/outcome.h"
#include "control/rig/rig.h"
#include "control/runtime/twin.h"

namespace flyball {

struct Goal {
  double move_weight = 0;
  Report report;
};

// The ordinary task as a move weight, or a refusal if the twin cannot reach its range.
//
// An aggressiveness of 0 gives 10, and one of 1 gives 0.001. A settling time gives the largest with
// which look-ahead settles a step of half the range in that time; if none does, the report says how
// close it comes.
Outcome<Goal> SetpointGoal(const Rig& rig, const Twin& twin);

}  // namespace flyball
