// Logs that get a row only when something changes, as a historian's do.
#pragma once

#include "control/rig/recording.h"

namespace flyball {

// Whether its rows come unevenly, and its outputs move no more across long waits than short ones.
bool IsWrittenOnChange(const Recording& recording, double period_s);

// Gives such a recording a row in every period of its quiet stretches, which repeats the row
// before. A wait across which an output leaps stays a gap.
Recording WithQuietRows(const Recording& recording, double period_s);

}  // namespace flyball
