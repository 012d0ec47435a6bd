#include "control/learning/model/twin_model.h"

#include <algorithm>
#include <cmath>

#include "control/learning/model/band.h"

namespace flyball {
namespace {

constexpr double kRestWeight = 1e3;
constexpr double kLimitWeight = 1e2;
constexpr double kCentreWeight = 1e-3;  // Chooses among equally good points.
constexpr int kSlowestRig = 10'000;     // Samples.

// Least squares in [x; u] for a point of rest. Each row is a slope followed by its residual.
Matrix RestEquations(const TwinModel& model, const Rig& rig, const Linearisation& point,
                     const Vector& position, double reserve, const Vector& motion) {
  const int n = model.states(), m = model.inputs(), t = rig.task.tracks.size(), last = n + m;
  Matrix rows = Matrix::Zero(n + t + m + model.outputs() + last, last + 1);
  rows.topRows(n) << point.A - Matrix::Identity(n, n), point.B, point.next - point.x;
  for (int i = 0; i < n; ++i) rows.row(i) *= kRestWeight / motion[i];
  for (int j = 0; j < t; ++j) {
    const Track& track = rig.task.tracks[j];
    const int i = track.output;
    rows.row(n + j).head(n) = point.C.row(i) * model.OutputScale(i) / track.span();
    rows(n + j, last) = (model.TrueOutput(i, point.y[i]) - track.min) / track.span() - position[j];
  }
  for (int i = 0; i < m; ++i) {
    const Input& input = rig.inputs[i];
    const double share = (model.TrueInput(i, point.u[i]) - input.min) / input.span();
    const double excess = share - std::clamp(share, reserve, 1 - reserve);
    if (excess != 0) rows(n + t + i, n + i) = kLimitWeight * model.InputScale(i) / input.span();
    rows(n + t + i, last) = kLimitWeight * excess;
  }
  for (int i = 0; i < model.outputs(); ++i) {
    const auto [low, high] = Band(rig, i);
    const double y = model.TrueOutput(i, point.y[i]), weight = kLimitWeight / rig.outputs[i].span();
    const double excess = y - std::clamp(y, low, high);
    if (excess != 0)
      rows.row(n + t + m + i).head(n) = weight * model.OutputScale(i) * point.C.row(i);
    rows(n + t + m + i, last) = weight * excess;
  }
  rows.bottomLeftCorner(last, last).diagonal().setConstant(kCentreWeight);
  rows.col(last).tail(last) << kCentreWeight * point.x, kCentreWeight * point.u;
  return rows;
}

}  // namespace

TwinModel::TwinModel(const Twin& twin) : twin_(twin), tables_(ViewTables(twin.tables)) {}

double TwinModel::Noise(int i) const {
  return std::sqrt(tables_[FB_TWIN_NOISE].at[i * outputs() + i]);
}

Linearisation TwinModel::Linearise(const Vector& x, const Vector& u) const {
  const int n = states(), m = inputs();
  Vector xu(n + m), next(n), y(outputs());
  RowMatrix AB(n, n + m), C(outputs(), n);
  xu << x, u;
  fb_twin_advance(tables(), xu.data(), next.data(), AB.data());
  fb_twin_sense(tables(), x.data(), y.data(), C.data());
  return {x, u, next, y, AB.leftCols(n), AB.rightCols(m), C};
}

Linearisation TwinModel::OperatingPoint(const Rig& rig, const Vector& position,
                                        double reserve) const {
  const int n = states(), m = inputs();
  Linearisation point = Linearise(Vector::Zero(n), Vector::Zero(m));
  const Vector motion = TypicalMotion(point);
  // Gauss–Newton with short steps, which shrink whenever they turn back.
  double reach = 0.5;
  Vector last_step = Vector::Zero(n + m);
  for (int pass = 0; pass < 60; ++pass) {
    const Matrix rows = RestEquations(*this, rig, point, position, reserve, motion);
    Vector step = -LeastSquares(rows.leftCols(n + m), rows.rightCols(1));
    const double length = step.lpNorm<Eigen::Infinity>();
    if (!(length > 1e-9)) break;
    reach *= step.dot(last_step) < 0 ? 0.5 : 1.1;
    step *= std::min(1.0, reach / length);
    point = Linearise(point.x + step.head(n), point.u + step.tail(m));
    last_step = step;
  }
  return point;
}

Linearisation TwinModel::OperatingPoint(const Rig& rig, double position, double reserve) const {
  return OperatingPoint(rig, Vector::Constant(rig.task.tracks.size(), position), reserve);
}

Vector TwinModel::Tracked(const Rig& rig, const Linearisation& point) const {
  return Vector::NullaryExpr(rig.task.tracks.size(), [&](Eigen::Index j) {
    return TrueOutput(rig.task.tracks[j].output, point.y[rig.task.tracks[j].output]);
  });
}

double TwinModel::Slowness(const Rig& rig) const {
  const Linearisation point = OperatingPoint(rig, 0.5);
  const Vector steps = Vector::NullaryExpr(
      inputs(), [&](Eigen::Index i) { return rig.inputs[i].span() / 2 / InputScale(i); });
  int slowest = kUsualTimeScale;
  for (const Track& track : rig.task.tracks) {
    const double enough = track.span() / 3 / OutputScale(track.output);
    Matrix seen = point.C.row(track.output), response = Matrix::Zero(1, inputs());
    std::vector<double> moved = {0};  // At most, by each sample.
    while (moved.size() < kSlowestRig && 0.63 * moved.back() < enough) {
      response += Product(seen, point.B);
      seen = Product(seen, point.A);
      moved.push_back(std::max(moved.back(), response.row(0).cwiseAbs().dot(steps)));
    }
    const auto reached = std::ranges::lower_bound(moved, std::min(enough, 0.63 * moved.back()));
    slowest = std::max<int>(slowest, reached - moved.begin());
  }
  return 1.0 * slowest / kUsualTimeScale;
}

Vector TypicalMotion(const Linearisation& point) {
  const int n = point.x.size();
  const Matrix change = point.A - Matrix::Identity(n, n);
  return (change.rowwise().squaredNorm() + point.B.rowwise().squaredNorm()).cwiseSqrt().array() +
         1e-6;
}

}  // namespace flyball
