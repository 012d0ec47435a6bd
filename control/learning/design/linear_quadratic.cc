#include "control/learning/design/linear_quadratic.h"

#include <algorithm>
#include <cmath>

namespace flyball {

Vector TrackWeights(const Rig& rig, const TwinModel& model) {
  Vector w(rig.task.tracks.size());
  for (int j = 0; j < w.size(); ++j) {
    const Track& track = rig.task.tracks[j];
    w[j] = std::sqrt(track.weight) * model.OutputScale(track.output) / track.span();
  }
  return w;
}

Vector MoveWeights(const Rig& rig, const TwinModel& model, double move_weight) {
  Vector R(model.inputs());
  for (int i = 0; i < R.size(); ++i) {
    R[i] = std::max(move_weight, kLeastMoveWeight) *
           std::pow(model.InputScale(i) / rig.inputs[i].span(), 2);
  }
  return R;
}

std::optional<TrackingLaw> SolveTracking(const Rig& rig, const TwinModel& model,
                                         const Linearisation& point, double move_weight,
                                         int preview) {
  const int n = model.states(), m = model.inputs(), t = rig.task.tracks.size();
  const Vector w = TrackWeights(rig, model);
  Matrix A = Matrix::Identity(n + t, n + t);
  A.topLeftCorner(n, n) = point.A;
  for (int j = 0; j < t; ++j) A.row(n + j).head(n) = w[j] * point.C.row(rig.task.tracks[j].output);
  A *= std::sqrt(kTrackingDiscount);
  const Matrix B = Product(A.leftCols(n), point.B);
  const Matrix R = MoveWeights(rig, model, move_weight).asDiagonal();
  Matrix Q = Matrix::Identity(n + t, n + t);
  Q.topLeftCorner(n, n) *= kMotionWeight;

  const std::optional<Matrix> P = SolveDiscreteRiccati(A, B, Q, R);
  if (!P) return std::nullopt;
  const std::optional<Matrix> pull =
      SolvePositive(R + TransposeProduct(B, Product(*P, B)), B.transpose());
  if (!pull) return std::nullopt;

  TrackingLaw law{.feedback = -Product(*pull, Product(*P, A)),
                  .preview = Matrix(m * t, preview),
                  .critic = *P - Q};
  const Matrix closed = A + Product(B, law.feedback);
  Matrix costate = P->rightCols(t) * std::sqrt(kTrackingDiscount);
  for (int j = 0; j < preview; ++j) {
    law.preview.col(j) = Product(*pull, costate).reshaped<Eigen::RowMajor>();
    costate = TransposeProduct(closed, costate) * std::sqrt(kTrackingDiscount);
  }
  return law;
}

}  // namespace flyball
