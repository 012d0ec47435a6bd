// Persistent excitation of the critic, and the bound on its weights that follows from it.
#pragma once

#include "control/learning/numerics/linear_algebra.h"

namespace flyball {

// Definition 1 of Perrusquía and Yu: β₁I ≤ Σ qqᵀ/(qᵀq + 1)² ≤ β₂I over each window.
struct Excitation {
  double beta1 = 0;
  double beta2 = 0;
  int window = 0;
};

// `q` has a column per sample, and at least `window` of them. Windows overlap by half.
Excitation MeasureExcitation(const Matrix& q, int window);

// ν̄: the largest temporal-difference error that is left by the best weights for these samples.
double LargestResidual(const Matrix& q, const Vector& costs);

// Theorem 4's bound on ‖θ − θ*‖, with γ′ = γ, as the paper gives no way to find γ′. Needs β₁ > 0.
double WeightErrorBound(const Excitation& excitation, double residual, double gamma, double alpha);

}  // namespace flyball
