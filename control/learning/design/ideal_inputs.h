// What becomes of inputs that the tracked outputs leave free.
#pragma once

#include <vector>

#include "control/rig/rig.h"
#include "control/runtime/twin.h"

namespace flyball {

// Inputs that outnumber the tracked outputs could fight each other for ever. So unless the rig file
// gives an ideal value, they lean toward zero, too lightly to cause an offset.
Rig WithIdealInputs(Rig rig);

// Policy::lean, for a kernel that does not plan: a slow move toward the ideal values, along the
// directions that change no tracked output at rest.
std::vector<double> Lean(const Rig& rig, const Twin& twin);

}  // namespace flyball
