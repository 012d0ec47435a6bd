#pragma once

#include <span>

#include "control/learning/identification/identify.h"

namespace flyball {

// Where the recordings cover only part of the task's range, the twin guesses the rest. This sets
// the identification's doubt, which widens the margins that validation asks for, and adds to the
// ensemble the other obvious guess, that the rig goes on linearly. That guess becomes the twin if
// the twin's own curve flattens out before the ends of the range.
void AllowForUncoveredRange(const Rig& rig, std::span<const Segment> segments,
                            Identification& identification, Report& report);

}  // namespace flyball
