#include "control/learning/h2/practical_form.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "control/learning/design/linear_quadratic.h"
#include "control/learning/design/observer.h"
#include "control/learning/numerics/batch.h"
#include "control/runtime/kernels/neural_h2.h"

namespace flyball {
namespace {

constexpr int kLongestHorizon = 300;

Matrix Tracks(const Rig& rig, const TwinModel& model) {
  const Vector w = TrackWeights(rig, model);
  Matrix tracks(w.size(), FB_TRACK_COLUMNS);
  for (int j = 0; j < w.size(); ++j) {
    const Track& track = rig.task.tracks[j];
    tracks.row(j) << track.output, model.NormalOutput(track.output, track.min + track.span() / 2),
        track.span() / model.OutputScale(track.output), w[j];
  }
  return tracks;
}

// Units in random directions, with steepnesses from 1 to 2.5.
Matrix Units(int count, int tracks, Random& random) {
  Matrix units = RandomNormal(count, tracks + 1, random);
  for (auto unit : units.rowwise()) unit *= random.Uniform(1, 2.5) / unit.head(tracks).norm();
  return units;
}

// How much each weight in one input's row of W may differ from zero, as a standard deviation. The
// constant's weight stays, since the observer's load does its work.
Vector Spread(int tracks, int units, double input_span) {
  Vector spread(2 * (1 + tracks) + units);
  spread << 0, Vector::Constant(tracks, 0.1 * input_span),
      Vector::Constant(units, 0.12 * input_span / std::sqrt(std::max(units, 1))), 0.2,
      Vector::Constant(tracks, 0.05);
  return spread;
}

// With xi inside ±1.5, these keep the input's gain between 0.2 and 2.3 times the twin's.
Matrix Bounds(int tracks, int units) {
  Matrix bounds(2, 2 * (1 + tracks) + units);
  bounds.row(1) << Eigen::RowVectorXd::Constant(1 + tracks + units, 1e3), 1,
      Eigen::RowVectorXd::Constant(tracks, 0.2 / tracks);
  bounds.row(0) = -bounds.row(1);
  bounds(0, 1 + tracks + units) = -0.5;
  return bounds;
}

// The twin's, the observer's and the identifier's.
std::vector<Table> IdentifierTables(const Rig& rig, const TwinModel& model,
                                    const PracticalSettings& settings, double haste,
                                    Random& random) {
  const int m = model.inputs(), t = rig.task.tracks.size(), features = 2 * (1 + t) + settings.units;
  std::vector<Table> tables = ObserverTables(rig, model.twin(), haste);
  const Table& table = tables[FB_OBSERVER_VARIANCE];
  Matrix variance(FB_VARIANCE_ROWS, table.cols + m * features);
  variance.leftCols(table.cols) = ToMatrix(table);
  Vector shares(FB_VARIANCE_ROWS);  // Of the spread: prior, drift, jump and cap.
  shares << 0.02, 3e-4, 0.06, 1;
  for (int i = 0; i < m; ++i) {
    // Limits far wider than the recording say nothing about how large a load may be.
    const double limits = rig.inputs[i].span() / model.InputScale(i), span = std::min(limits, 10.0);
    const Vector spread = Spread(t, settings.units, span);
    // The load drifts more slowly than it would alone, as W takes over part of its work.
    variance(FB_VARIANCE_DRIFT, model.states() + i) *= std::pow(0.7 * span / limits, 2);
    variance.middleCols(table.cols + i * features, features) =
        (settings.adaptation * std::min(haste, 1.0) * shares * spread.transpose()).cwiseAbs2();
  }
  Put(tables, FB_OBSERVER_VARIANCE, variance);
  Put(tables, FB_IDENTIFIER_TRACKS, Tracks(rig, model));
  Put(tables, FB_IDENTIFIER_UNITS, Units(settings.units, t, random));
  Put(tables, FB_IDENTIFIER_W, Matrix::Zero(m, features));
  Put(tables, FB_IDENTIFIER_BOUNDS, Bounds(t, settings.units));
  Put(tables, FB_IDENTIFIER_USUAL_B, model.OperatingPoint(rig, 0.5).B.transpose());
  return tables;
}

// Both feedbacks start from the Riccati solution. The critic is kept near it, and so convex.
FeedbackDesign Feedback(const TwinModel& model, const TrackingLaw& law, double move_weight,
                        const CriticSettings& critic) {
  Vector Q = Vector::Ones(law.critic.rows());
  Q.head(model.states()).setConstant(kMotionWeight);
  return {.Q = Q,
          .R = Vector::Constant(model.inputs(), std::max(move_weight, kLeastMoveWeight)),
          .discount = kTrackingDiscount,
          .P = law.critic + Matrix(Q.asDiagonal()),
          .critic = critic,
          .follows = true,
          .least = 0.7,
          .most = 1.5,
          .slack = 0.4};
}

// The number of coming samples whose references still matter, with room for other operating points.
int Horizon(const TrackingLaw& law) {
  const Vector gains = law.preview.colwise().norm();
  int last = gains.size() - 1;
  while (last > 0 && gains[last] < 1e-3 * gains.maxCoeff()) --last;
  return std::min(kLongestHorizon, 3 * last / 2 + 2);
}

}  // namespace

PracticalSettings ReadPracticalSettings(Options& options, const Rig& rig) {
  PracticalSettings s;
  s.units = options.Integer("units", s.units / rig.inputs.size(), 0, 100);
  s.adaptation = options.Number("adaptation", s.adaptation, 0, 100);
  s.critic = ReadCriticSettings(options, 0.99);
  return s;
}

Outcome<Policy> PracticalForm(const Rig& rig, const TwinModel& model,
                              const PracticalSettings& settings, const Tuning& tuning,
                              std::uint64_t seed) {
  const int weights = model.inputs() * (2 * (1 + rig.task.tracks.size()) + settings.units);
  if (weights > FB_IDENTIFIER_MAX_WEIGHTS) {
    return Refusal{
        absl::StrFormat("neural-h2 would adapt %d weights on every sample, and its limit is %d. "
                        "Use fewer units, or the default method.",
                        weights, FB_IDENTIFIER_MAX_WEIGHTS)};
  }
  const std::optional<TrackingLaw> law = SolveTracking(rig, model, model.OperatingPoint(rig, 0.5),
                                                       tuning.move_weight, kLongestHorizon);
  if (!law) {
    return Refusal{
        "the twin's Riccati equation has no stabilising solution in the middle of the task's "
        "range. Record larger moves of every input there."};
  }
  Random random(seed);
  Policy policy = PolicyFor(rig, "neural_h2");
  policy.tables = IdentifierTables(rig, model, settings, tuning.haste, random);
  AppendTaskAndFeedback(rig, Feedback(model, *law, tuning.move_weight, settings.critic), random,
                        policy.tables);
  Put(policy.tables, FB_H2_HORIZON, Matrix{{1.0 * Horizon(*law)}});
  return policy;
}

}  // namespace flyball
