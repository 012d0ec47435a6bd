// Integral reinforcement learning with echo state networks: Liu, Li, Duan, Chu and Ma, "Echo State
// Network-Based Robust Tracking Control for Unknown Constrained Nonlinear Systems by Using Integral
// Reinforcement Learning", IEEE Access. docs/methods.md maps its equations to this folder.
#pragma once

#include "absl/status/statusor.h"
#include "control/learning/irl/settings.h"
#include "control/learning/problem.h"
#include "control/runtime/policy.h"

namespace flyball {

// The method, which is one of the two below.
absl::StatusOr<Learner> EsnIrlLearner(Options& options, const Rig& rig);

// The paper's problem, as posed by [task.irl].
absl::StatusOr<Policy> LearnTracking(Problem& problem, const IrlSettings& settings);

// The ordinary task, on rollouts of the twin.
absl::StatusOr<Policy> LearnServo(Problem& problem, const IrlSettings& settings);

}  // namespace flyball
