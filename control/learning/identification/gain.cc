#include "control/learning/identification/gain.h"

#include <cmath>
#include <limits>

#include "control/learning/identification/loss.h"

namespace flyball {
namespace {

constexpr int kWidestLevel = 18;

std::optional<Matrix> KalmanGain(const Model& model, const Vector& noise,
                                 const Eigen::ArrayXd& coverage, Disturbance level) {
  const int n = model.states();
  const Matrix slope = model.AdvanceSlope(), A = slope.leftCols(n), C = model.SenseSlope();
  Matrix Q = Gram(slope.rightCols(model.inputs()));
  Q /= Q.trace() + 1e-100;
  Q.diagonal() += 0.1 * Q.diagonal() + Vector::Constant(n, 3e-3);
  Q *= std::pow(4, level.states);
  Q.diagonal().tail(model.loads).setConstant(std::pow(4, level.loads));
  const Matrix R = noise.normalized().cwiseAbs2().asDiagonal();
  // A sensor that is seldom read tells as much as a noisier one that always is.
  const std::optional<Matrix> P =
      SolveDiscreteRiccati(A.transpose(), C.transpose(), Q, R.array().colwise() / coverage);
  if (!P) return std::nullopt;
  // K = APCᵀ(R + CPCᵀ)⁻¹
  const Matrix seen = Product(C, *P);
  const std::optional<Matrix> gain =
      SolvePositive(R + ProductTranspose(seen, C), ProductTranspose(seen, A));
  if (!gain) return std::nullopt;
  return gain->transpose();
}

}  // namespace

int TuneGain(const Dataset& data, bool keep, const Context& context, Disturbance& disturbance,
             Model& model, Trajectory& run) {
  const Vector noise = EstimateNoise(run.errors, data);
  double least = keep ? LogSpread(noise, data) : std::numeric_limits<double>::infinity();
  int runs = 0;
  const auto improves = [&](int Disturbance::*level, int way) {
    Disturbance other = disturbance;
    other.*level += way;
    const std::optional<Matrix> gain = KalmanGain(model, noise, data.signals->coverage, other);
    if (!gain || std::abs(other.*level) > kWidestLevel) return false;
    Model changed = model;
    changed.K = *gain;
    Trajectory changed_run = Predict(changed, data, context);
    ++runs;
    const double misfit = LogSpread(EstimateNoise(changed_run.errors, data), data);
    // The lower of two equal levels is better.
    if (!(misfit < least - 0.1 * way / data.size())) return false;
    least = misfit;
    disturbance = other;
    model = std::move(changed);
    run = std::move(changed_run);
    return true;
  };
  const auto tune = [&](int Disturbance::*level) {
    const int from = disturbance.*level;
    for (const int way : {-1, 1}) {
      while (improves(level, way)) continue;
      if (disturbance.*level != from) break;
    }
  };
  if (!keep) improves(&Disturbance::states, 0);
  if (model.loads > 0) tune(&Disturbance::loads);
  tune(&Disturbance::states);
  return runs;
}

}  // namespace flyball
