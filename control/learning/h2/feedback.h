// The tables that both forms share; see kernels/neural_h2_task.h and neural_h2_feedback.h.
#pragma once

#include <vector>

#include "control/learning/numerics/linear_algebra.h"
#include "control/learning/options.h"
#include "control/rig/random.h"
#include "control/rig/rig.h"

namespace flyball {

struct CriticSettings {
  bool acts = false;  // Otherwise LQR does.
  double gamma = 0.9;
  double alpha = 0.5;
  int units = 0;  // Beyond the quadratic terms.
  bool quartic = false;
};

CriticSettings ReadCriticSettings(Options& options, double default_gamma);

struct FeedbackDesign {
  Vector Q, R;  // Diagonals.
  double discount = 1;
  Matrix P;  // Where the Lyapunov recursion starts.

  CriticSettings critic;
  bool follows = false;  // Whether the critic sees z with ‖z‖² = eᵀPe, or z = e.
  double theta = 1;      // It starts as theta·‖z‖².
  // The weights of zᵢ² stay in [least, most], and those of zᵢzⱼ together change the critic by at
  // most slack·‖z‖²/2. Those of the units are positive and sum to at most slack/2.
  double least = 0, most = 1e6, slack = 1e6;
};

// Appends the task's tables, then the feedback's.
void AppendTaskAndFeedback(const Rig& rig, const FeedbackDesign& design, Random& random,
                           std::vector<Table>& tables);

}  // namespace flyball
