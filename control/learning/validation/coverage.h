// Whether the recordings, and the inputs, cover the task's range.
#pragma once

#include <span>

#include "control/learning/data/segment.h"
#include "control/learning/outcome.h"
#include "control/runtime/twin.h"

namespace flyball {

// From 0, when the recordings cover most of the task's range, to 1 when the twin must guess all of
// it. It widens the margins that validation asks for.
double Doubt(const Rig& rig, std::span<const Segment> segments);

// Refuses a task over most of whose range the inputs cannot hold the twin, and warns of the rest.
Outcome<Report> CheckReach(const Rig& rig, const Twin& twin);

}  // namespace flyball
