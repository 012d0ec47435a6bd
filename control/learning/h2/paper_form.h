// Neural H2 control with the paper's own structure; kernels/neural_h2_paper.h has its equations.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "control/learning/h2/feedback.h"
#include "control/learning/outcome.h"
#include "control/runtime/policy.h"

namespace flyball {

// Each matrix is a multiple of the identity. The defaults are the surge tank's in the paper, which
// gives neither eta nor theta.
struct PaperSettings {
  double A = -0.5;
  double beta = 4;
  double Q = 5;
  double Qc = 1;
  double Rc = 0.1;
  double Pc = 0.5;     // Where the Lyapunov recursion starts.
  double eta = 1;      // η₀
  double theta = 0.5;  // θ₀
  int units = 10;
  bool as_printed = false;  // The learning law (16) without its repair.
  CriticSettings critic;

  // Solves (7): AᵀPA − P + Q + (I/β + A)ᵀP(I/β + A) = 0. Not positive if it has no solution.
  double P() const;
};

// InvalidArgument if (7) has no solution.
absl::StatusOr<PaperSettings> ReadPaperSettings(Options& options);

// Refused unless every output is tracked, in order, by no more inputs than there are
// outputs.
Outcome<Policy> PaperForm(const Rig& rig, const PaperSettings& settings, std::uint64_t seed);

}  // namespace flyball
