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

ReferenceShape::ReferenceShape(const TrackingLaw& law) {
  // The gain on each coming increment, as a share of the gain on the first.
  Vector share = TransposeProduct(law.preview, law.preview.col(0));
  share /= std::max(share[0], 1e-300);
  const int samples = share.size();
  lead_ = std::clamp(share.cwiseAbs().sum(), 2.0, samples / 8.0);
  influence_ = Vector::Zero(samples + 1);
  influence_.tail(samples) = share;
  influence_.segment(1, samples - 1) -= share.tail(samples - 1);
}

Matrix ReferenceShape::Increments(int samples) const {
  Matrix increments(samples, 2);
  for (int k = 0; k < samples; ++k) {
    increments.row(k) << std::pow(fade(), k), k * std::pow(fade(), k - 1);
  }
  return increments;
}

Matrix ReferenceShape::Fit(int preview, int delay) const {
  const int samples = influence_.size();
  const Matrix increments = Increments(samples), coming = Continuation(preview, delay, samples);
  Matrix shapes = Matrix::Zero(samples, 3);
  shapes.col(0).setOnes();
  for (int k = 1; k < samples; ++k) {
    shapes.row(k).tail(2) = shapes.row(k - 1).tail(2) + increments.row(k - 1);
  }
  const Vector weight =
      Vector::NullaryExpr(samples, [&](Eigen::Index k) { return std::exp(-1.0 * k / lead_); });
  Matrix fit = LeastSquares(weight.asDiagonal() * shapes, weight.asDiagonal() * coming);
  fit.row(0) += TransposeProduct(influence_, coming - Product(shapes, fit));
  return fit;
}

}  // namespace flyball
