#include "control/learning/design/ideal_inputs.h"

#include <algorithm>

#include "control/learning/model/twin_model.h"

namespace flyball {
namespace {

constexpr double kLightWeight = 3e-4;

}  // namespace

Rig WithIdealInputs(Rig rig) {
  if (rig.task.irl || rig.inputs.size() <= rig.task.tracks.size() ||
      std::ranges::any_of(rig.inputs, &Input::ideal_weight))
    return rig;
  for (Input& input : rig.inputs) input.ideal_weight = kLightWeight;
  return rig;
}

std::vector<double> Lean(const Rig& rig, const Twin& twin) {
  const int m = rig.inputs.size(), t = rig.task.tracks.size();
  if (m <= t || std::ranges::none_of(rig.inputs, &Input::ideal_weight)) return {};
  const TwinModel model(twin);
  const Linearisation point = model.OperatingPoint(rig, 0.5);
  const int n = model.states();
  const Vector span = Vector::NullaryExpr(m, [&](Eigen::Index i) { return rig.inputs[i].span(); });
  const Vector weight =
      Vector::NullaryExpr(m, [&](Eigen::Index i) { return rig.inputs[i].ideal_weight; });

  // The moves [x; u / span] after which the twin rests, with its tracked outputs where they were.
  Matrix rest = Matrix::Zero(n + t, n + m);
  rest.topRows(n) << point.A - Matrix::Identity(n, n), point.B;
  for (int j = 0; j < t; ++j) rest.row(n + j).head(n) = point.C.row(rig.task.tracks[j].output);
  for (int i = 0; i < m; ++i) rest.col(n + i) *= span[i] / model.InputScale(i);
  rest.rowwise().normalize();
  const Matrix free =
      DecomposeSymmetric(TransposeProduct(rest, rest)).vectors.bottomLeftCorner(m, m - t);

  const Matrix weighed = weight.asDiagonal() * free;
  const Matrix best =
      Product(free, LeastSquares(TransposeProduct(free, weighed), weighed.transpose()));
  const RowMatrix lean = span.asDiagonal() * best * span.cwiseInverse().asDiagonal() /
                         (kUsualTimeScale * model.Slowness(rig));
  return {lean.data(), lean.data() + lean.size()};
}

}  // namespace flyball
