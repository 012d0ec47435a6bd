#pragma once

#include "control/learning/irl/iteration/rollouts.h"
#include "control/learning/irl/tracking/tracking_system.h"
#include "control/rig/report.h"

namespace flyball {

// A stabilising policy for the paper's problem.
//
// Under a heavy enough discount, doing nothing has a finite cost on any plant. From there, policy
// iteration on the episodes, with a quadratic critic and no limits, is carried on while the
// discount is eased to the task's. An easing is taken back if the critic stops being positive,
// which is how an infinite cost shows.
//
// A quadratic critic can misjudge a curved plant, so the same is done on small motions of the
// system's plant too. Closed-loop trials choose between the two, and choose the stiffness.
FirstPolicy FindFirstPolicy(const TrackingSystem& system, std::span<const Episodes> experience,
                            int window, Random& random, const Context& context, Report& report);

}  // namespace flyball
