#include "control/learning/design/policies.h"

#include <algorithm>
#include <cmath>

#include "control/learning/design/linear_quadratic.h"
#include "control/learning/design/observer.h"
#include "control/learning/model/band.h"
#include "control/rig/actuator.h"
#include "control/runtime/kernels/look_ahead.h"

namespace flyball {
namespace {

constexpr int kLongestPlan = 120;  // Unless asked for: a step's time grows with it.
constexpr int kMostSummaries = 6;
// Samples of the reference that the actor reads, past the preview if that is short.
constexpr int kShortestSummary = 30;
constexpr int kLongestSummary = 100;
constexpr double kBandWeight = 300;  // Against 1 for a tracking error of the same size.

Outcome<TrackingLaw> CentralLaw(const Rig& rig, const TwinModel& model, double move_weight) {
  const int preview =
      std::clamp(rig.task.preview - model.twin().delay(), kShortestSummary, kLongestSummary);
  std::optional<TrackingLaw> law =
      SolveTracking(rig, model, model.OperatingPoint(rig, 0.5), move_weight, preview);
  if (law) return *std::move(law);
  return Refusal{
      "the twin has an unstable motion that the inputs cannot reach. Record for longer, with "
      "larger moves of every input."};
}

// Orthonormal rows that span the preview gains in the middle and near the ends of the range.
Matrix PreviewBasis(const Rig& rig, const TwinModel& model, const TrackingLaw& central,
                    double move_weight) {
  const int length = central.preview.cols();
  Matrix spread = 100 * Gram(central.preview.transpose());
  for (const double position : {0.1, 0.9}) {
    const auto law =
        SolveTracking(rig, model, model.OperatingPoint(rig, position), move_weight, length);
    if (law) spread += Gram(law->preview.transpose());
  }
  const SymmetricEigen modes = DecomposeSymmetric(spread);
  int count = 0;
  while (count < std::min(length, kMostSummaries) &&
         modes.values[length - 1 - count] > 1e-8 * modes.values[length - 1]) {
    ++count;
  }
  return modes.vectors.rightCols(count).transpose();
}

Table InputTable(const Rig& rig, const TwinModel& model, double move_weight) {
  const Vector R = MoveWeights(rig, model, move_weight);
  Matrix rows(model.inputs(), FB_INPUT_COLUMNS);
  for (int i = 0; i < rows.rows(); ++i) {
    const Input& input = rig.inputs[i];
    const double move = Actuator(input, rig.period_s).max_move();
    rows.row(i) << model.NormalInput(i, input.min), model.NormalInput(i, input.max),
        move / model.InputScale(i), R[i], input.min, input.max;
  }
  return ToTable("actor_inputs", rows);
}

Table BandTable(const Rig& rig, const TwinModel& model) {
  Matrix rows(model.outputs(), 3);
  for (int i = 0; i < rows.rows(); ++i) {
    const auto [low, high] = Band(rig, i);
    const auto track = std::ranges::find(rig.task.tracks, i, &Track::output);
    const double span = track == rig.task.tracks.end() ? (high - low) / 2 : track->span();
    rows.row(i) << model.NormalOutput(i, low), model.NormalOutput(i, high),
        kBandWeight * std::pow(model.OutputScale(i) / span, 2);
  }
  return ToTable("plan_bands", rows);
}

Policy ActorFor(const Rig& rig, const TwinModel& model, const Tuning& tuning,
                const TrackingLaw& law) {
  const int n = model.states(), m = model.inputs(), t = rig.task.tracks.size();
  const Matrix basis = PreviewBasis(rig, model, law, tuning.move_weight);
  const int summaries = t * basis.rows();
  Matrix tracks(t, 2), readout(m, n + t + summaries);
  for (int j = 0; j < t; ++j) tracks(j, 0) = rig.task.tracks[j].output;
  tracks.col(1) = TrackWeights(rig, model);
  readout.leftCols(n + t) = law.feedback;
  readout.rightCols(summaries) =
      ProductTranspose(law.preview, basis).reshaped<Eigen::RowMajor>(m, summaries);

  Policy policy = PolicyFor(rig, "actor");
  policy.tables = ObserverTables(rig, model.twin(), tuning.haste);
  policy.tables.insert(
      policy.tables.end(),
      {InputTable(rig, model, tuning.move_weight), ToTable("actor_tracks", tracks),
       Table{"actor_preview", 1, 1, {1.0 * rig.task.preview}}, ToTable("actor_basis", basis),
       Table{"actor_reservoir", 0, n + m + summaries + 2}, ToTable("actor_readout", readout)});
  return policy;
}

}  // namespace

Outcome<Policy> LinearActor(const Rig& rig, const Twin& twin, const Tuning& tuning) {
  const TwinModel model(twin);
  ASSIGN_OR_RETURN(const TrackingLaw law, CentralLaw(rig, model, tuning.move_weight));
  return ActorFor(rig, model, tuning, law);
}

Outcome<Policy> LookAhead(const Rig& rig, const Twin& twin, const Tuning& tuning) {
  const TwinModel model(twin);
  ASSIGN_OR_RETURN(const TrackingLaw law, CentralLaw(rig, model, tuning.move_weight));
  Policy policy = ActorFor(rig, model, tuning, law);
  const int horizon =
      tuning.horizon > 0
          ? tuning.horizon
          : std::min<int>(kLongestPlan, std::lround(kUsualTimeScale * model.Slowness(rig)));
  policy.kernel = "look_ahead";
  policy.tables.insert(
      policy.tables.end(),
      {Table{"plan_effort", 1, 2, {1.0 * horizon, 1.0 * tuning.iterations}}, BandTable(rig, model),
       ToTable("plan_critic", law.critic * (tuning.critic ? 1.0 : 0.0))});
  return policy;
}

}  // namespace flyball
