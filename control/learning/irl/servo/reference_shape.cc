#include "control/learning/irl/servo/reference_shape.h"

#include <algorithm>
#include <cmath>

namespace flyball {
namespace {

// The references from `first` on, as linear functions of [preview; slope; curvature at its end].
Matrix Continuation(int preview, int first, int samples) {
  Matrix rows = Matrix::Zero(samples, preview + 3);
  for (int k = 0; k < samples; ++k) {
    const double beyond = std::max(0, first + k - preview);
    rows(k, std::min(first + k, preview)) = 1;
    rows.row(k).tail(2) << beyond, beyond * (beyond + 1) / 2;
  }
  return rows;
}

}  // namespace

ReferenceShape::ReferenceShape(const TrackingLaw& law) : samples_(law.preview.cols() + 1) {
  // The gain on each coming increment, as a share of the gain on the first.
  const Vector gains = TransposeProduct(law.preview, law.preview.col(0));
  lead_ = std::clamp(gains.cwiseAbs().sum() / std::max(gains[0], 1e-300), 2.0, gains.size() / 8.0);
}

Matrix ReferenceShape::Increments(int samples) const {
  Matrix increments(samples, 2);
  for (int k = 0; k < samples; ++k) {
    increments.row(k) << std::pow(fade(), k), k * std::pow(fade(), k - 1);
  }
  return increments;
}

Matrix ReferenceShape::Fit(int preview, int delay) const {
  const Matrix increments = Increments(samples_), coming = Continuation(preview, delay, samples_);
  Matrix shapes = Matrix::Zero(samples_, 3);
  shapes.col(0).setOnes();
  for (int k = 1; k < samples_; ++k) {
    shapes.row(k).tail(2) = shapes.row(k - 1).tail(2) + increments.row(k - 1);
  }
  const Vector weight =
      Vector::NullaryExpr(samples_, [&](Eigen::Index k) { return std::exp(-1.0 * k / lead_); });
  return LeastSquares(weight.asDiagonal() * shapes, weight.asDiagonal() * coming);
}

}  // namespace flyball
