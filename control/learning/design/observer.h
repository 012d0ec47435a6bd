#pragma once

#include <vector>

#include "control/rig/rig.h"
#include "control/runtime/table.h"
#include "control/runtime/twin.h"

namespace flyball {

// The twin's tables followed by the observer's (see kernels/observer.h). `haste` scales how fast
// the load is believed to change, beside the rig's time scale: less than 1 is slower to reject it,
// and usually more robust.
std::vector<Table> ObserverTables(const Rig& rig, const Twin& twin, double haste = 1);

}  // namespace flyball
