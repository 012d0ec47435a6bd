// Turns a twin and a few settings into policies for the actor and look-ahead kernels.
#pragma once

#include "control/learning/outcome.h"
#include "control/rig/rig.h"
#include "control/runtime/policy.h"

namespace flyball {

struct Tuning {
  double move_weight = 0.1;
  double haste = 1;    // The observer's; see ObserverTables.
  int horizon = 0;     // Samples that the look-ahead plans; 0 follows the rig's time scale.
  int iterations = 3;  // At most, per sample.
  bool critic = true;  // Without it, nothing counts beyond the horizon.
};

// Look-ahead that starts from the plan of an actor with no reservoir, which is the linear-quadratic
// preview law for the middle of the task's range. Refused if there is no such law.
Outcome<Policy> LookAhead(const Rig& rig, const Twin& twin, const Tuning& tuning);

// The actor that a look-ahead policy holds, on its own.
Policy ActorOf(Policy look_ahead);

}  // namespace flyball
