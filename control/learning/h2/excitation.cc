#include "control/learning/h2/excitation.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace flyball {

Excitation MeasureExcitation(const Matrix& q, int window) {
  const Matrix normalised = q.array().rowwise() / (q.colwise().squaredNorm().array() + 1);
  Excitation excitation{std::numeric_limits<double>::infinity(), 0, window};
  for (int start = 0; start + window <= q.cols(); start += (window + 1) / 2) {
    const Vector values = DecomposeSymmetric(Gram(normalised.middleCols(start, window))).values;
    const double largest = values.maxCoeff(), least = values.minCoeff();
    excitation.beta1 = std::min(excitation.beta1, least > 1e-14 * largest ? least : 0);
    excitation.beta2 = std::max(excitation.beta2, largest);
  }
  return excitation;
}

double LargestResidual(const Matrix& q, const Vector& costs) {
  return (costs - TransposeProduct(q, LeastSquares(q.transpose(), costs))).cwiseAbs().maxCoeff();
}

double WeightErrorBound(const Excitation& excitation, double residual, double gamma, double alpha) {
  const auto [beta1, beta2, window] = excitation;
  // (31): √(β₂T)·[(1 + γ)γ′ + αβ₂(γ + γ′)] / (β₁γ(1 − γ′))·ν̄
  return std::sqrt(beta2 * window) * (1 + gamma + 2 * alpha * beta2) / (beta1 * (1 - gamma)) *
         residual;
}

}  // namespace flyball
