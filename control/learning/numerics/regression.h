#pragma once

#include <optional>

#include "control/learning/numerics/linear_algebra.h"

namespace flyball {

// sum += AᵀB, and the same for the lower triangle of AᵀA.
void AddTransposeProduct(const MatrixView& A, const MatrixView& B, Eigen::Ref<Matrix> sum);
void AddGram(const MatrixView& A, Eigen::Ref<Matrix> sum);

// Of regressors scaled to unit length, whose normal matrix is given by its lower triangle.
struct Conditioning {
  int unknowns = 0;
  int rank = 0;          // Directions that reach 1e-5 of the strongest.
  double condition = 1;  // Estimated from a pivoted factor, over the whole numerical range.
};
Conditioning Examine(const Matrix& normal);

// The X that minimises ‖EX − L‖² + Σ ridgeᵢ ‖Eᵢ‖² ‖Xᵢ‖², from the lower triangle of EᵀE and from
// EᵀL. Nothing if they are not finite.
std::optional<Matrix> SolveRidge(const Matrix& normal, const MatrixView& moment,
                                 const Vector& ridge);

// No ridge to speak of for the first `exact` of `size` regressors, and `ridge` for the others.
Vector RidgeAfter(int exact, int size, double ridge);

}  // namespace flyball
