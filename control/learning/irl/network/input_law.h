#pragma once

#include <vector>

#include "control/learning/numerics/linear_algebra.h"

namespace flyball {

// The bounded actor and the penalty that makes it optimal, (11) and (16) of Liu et al., for limits
// c ± σ that need not be symmetric:
//
//   u(ν) = c + σ tanh(μ₀ + ν/s),   ϖ = 2r ∫ ν du,   s = σ (1 − tanh²μ₀).
//
// Near ν = 0, u ≈ u(0) + ν and ϖ ≈ rν². u(0) is zero if that lies strictly between the limits, and
// otherwise c. With symmetric limits, ν is the paper's σμ.
struct InputLaw {
  InputLaw(double min, double max, double r);

  double Input(double nu) const;
  double Penalty(double nu) const;

  double min;
  double max;
  double r;
  double rest;   // u(0)
  double tilt;   // tanh μ₀
  double shift;  // μ₀
  double slope;  // s
};

using InputLaws = std::vector<InputLaw>;

// The laws with the same u(0) and r, and no limits to speak of.
InputLaws Unbounded(InputLaws laws);

// For a row of ν per sample: the inputs, and the sum of their penalties.
Matrix Inputs(const InputLaws& laws, const Matrix& nu);
Vector Penalties(const InputLaws& laws, const Matrix& nu);

}  // namespace flyball
