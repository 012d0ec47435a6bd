// Integral reinforcement learning with echo state networks: Liu, Li, Duan, Chu and Ma, "Echo State
// Network-Based Robust Tracking Control for Unknown Constrained Nonlinear Systems by Using Integral
// Reinforcement Learning", IEEE Access. docs/methods.md maps its equations to this folder.
#pragma once

#include "absl/status/statusor.h"
#include "control/learning/method.h"
#include "control/learning/options.h"

namespace flyball {

// The paper's problem, as posed by [task.irl].
absl::StatusOr<Method> IrlTrackingMethod(Options& options, const Rig& rig);

// The ordinary task, on rollouts of the twin.
absl::StatusOr<Method> IrlServoMethod(Options& options, const Rig& rig);

}  // namespace flyball
