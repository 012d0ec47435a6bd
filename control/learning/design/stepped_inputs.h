#pragma once

#include "control/learning/outcome.h"
#include "control/rig/rig.h"
#include "control/runtime/twin.h"

namespace flyball {

// What a design should assume in place of the task as it is given.
struct Switching {
  Rig rig;  // Its stepped inputs may have longer holds.
  double move_weight = 0;
};

// A stepped input leaves a ripple, which a bold controller only makes worse, and each of its
// switches costs a whole move. This finds the move weight and the holds that cost least on the
// twin.
Outcome<Switching> PlanSwitching(const Rig& rig, const Twin& twin);

}  // namespace flyball
