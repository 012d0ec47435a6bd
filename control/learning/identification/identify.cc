#include "control/learning/identification/identify.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "control/learning/data/channel.h"
#include "control/learning/data/inspect.h"
#include "control/learning/data/lags.h"
#include "control/learning/identification/assess.h"
#include "control/learning/identification/free_run.h"
#include "control/learning/identification/predictor.h"
#include "control/learning/identification/reshape.h"
#include "control/learning/identification/search.h"
#include "control/learning/numerics/parallel.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr int kMostSignals = 32;  // Inputs, and outputs.
constexpr int kSearchSamples = 6000;
constexpr int kFreeRunSamples = 30'000;
constexpr int kFinalSamples = 300'000;
constexpr double kCloseScore = 10;

// Budgets of work, in about nanoseconds.
constexpr double kSearchWork = 0.8e9;
constexpr double kFreeRunWork = 16e9;
constexpr double kFinalWork = 3e9;

Twin ToTwin(const Rig& rig, const Model& model, const Dataset& data) {
  const Signals& signals = *data.signals;
  const Matrix errors = Bounded(Predict(model, data).errors);
  Matrix noise = Gram(errors) / errors.cols();
  noise.diagonal() = 1.001 * noise.diagonal() + signals.least_error.cwiseAbs2();
  return {SignatureOf(rig),
          {ToTable("twin_u_scale", signals.u_scale), ToTable("twin_y_scale", signals.y_scale),
           ToTable("twin_delay", Matrix::Constant(1, 1, model.delay)),
           ToTable("twin_F", model.advance.L), ToTable("twin_W1", model.advance.O),
           ToTable("twin_W2", model.advance.H), ToTable("twin_C", model.sense.L),
           ToTable("twin_V1", model.sense.O), ToTable("twin_V2", model.sense.H),
           ToTable("twin_K", model.K), ToTable("twin_noise", noise), ToTable("twin_D", model.D),
           ToTable("twin_clip", signals.clip)}};
}

// Refits on halves of the data. Such fits scatter about as far as the twin may be from the truth,
// whatever the noise's colour and however wrong the twin's structure.
std::vector<Twin> RefitHalves(const Rig& rig, const Candidate& best, const Criterion& whole,
                              const Context& context) {
  constexpr std::array<unsigned, 4> kHalves = {0b01100110, 0b10011001, 0b00111100, 0b11000011};
  std::vector<Twin> twins(kHalves.size());
  ParallelFor(context, kHalves.size(), [&](int i) {
    Criterion half = whole;
    for (int k = 0; k < half.data.size(); ++k) {
      half.data.weights[k] = kHalves[i] >> (8 * k / half.data.size()) & 1 ? 1.9 : 0.1;
    }
    twins[i] = ToTwin(rig, Fit(best, half, 5, context).model, whole.data);
  });
  return twins;
}

// The best candidate of another order or delay, if the data hardly tells it from the very best.
const Candidate* RunnerUp(const std::vector<Candidate>& field) {
  const Model& best = field[0].model;
  const auto other = std::ranges::find_if(field, [&](const Candidate& one) {
    return one.model.states() != best.states() || one.model.delay != best.delay;
  });
  return other != field.end() && other->score < field[0].score + kCloseScore ? &*other : nullptr;
}

// The samples on which structures are compared: enough for many of the slowest output's swings.
int SearchSamples(const Signals& signals) {
  double span = 0;
  for (int i = 0; i < signals.y.rows(); ++i)
    span = std::max(span, CorrelationSpan(signals.y.row(i)));
  return std::clamp<int>(30 * span, kSearchSamples, 10 * kSearchSamples);
}

// Refits a candidate to more data than it has seen.
Candidate Extend(Candidate best, const Dataset& seen, const Dataset& data, const Context& context) {
  const Freedom freedom = best.freedom;
  best = best.Changed(Restart(best.model, seen, data));
  if (data.size() > seen.size()) {
    best.freedom = {.gain = Gain::kHeld, .dynamics = false};
    best = Fit(std::move(best), {data}, 4, context);
  }
  best = best.Changed(Standardise(best.model, data));
  best.freedom = freedom;
  return Fit(std::move(best), {data}, 10, context);
}

}  // namespace

absl::StatusOr<Identification> Identify(const Rig& rig, std::span<const Segment> segments,
                                        Purpose purpose, std::uint64_t seed,
                                        const Context& context) {
  if (std::max(rig.inputs.size(), rig.outputs.size()) > kMostSignals) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "a twin can have at most %d inputs and %d outputs. Split the rig into its loops",
        kMostSignals, kMostSignals));
  }
  RETURN_IF_ERROR(CheckInformative(rig, segments));
  const Signals signals(segments);
  const int delay = EstimateDelay(signals.Segments());
  const Dataset data = Dataset::Choose(signals, SearchSamples(signals), delay);
  if (data.size() < 30) {
    return absl::FailedPreconditionError(
        "gaps break the data into pieces that are too short to show the rig's dynamics. Check the "
        "link and the logger, and record again");
  }
  const double outputs = rig.outputs.size();
  const double effort = std::min(std::pow(outputs, 1.5), 25.0) *
                        std::sqrt(std::max(1.0, data.size() / 3000.0)) *
                        (purpose == Purpose::kControl ? 1 : 1.5);
  Search search({.data = data, .state_price = purpose == Purpose::kControl ? 0.004 : 0.2},
                kSearchWork * effort, seed, context);
  std::vector<Candidate> field = search.FitLinear(delay);
  if (!field.empty()) field = search.Climb(search.Race(field));
  RETURN_IF_ERROR(context.Checkpoint("fitting the twin", 1));
  if (field.empty()) {
    return absl::FailedPreconditionError(
        "no twin could follow the data. Check that the columns are the rig's signals, and record "
        "again with larger moves of the inputs");
  }
  Candidate best = Extend(field[0], data, data, context);

  Identification result;
  const Dataset held = data.HoldOut();
  const Model blind = Fit(best, {held}, 8, context).model;
  result.explained = Explained(blind, held);
  HeldOutErrors errors = MeasureHeldOut(blind, held);
  result.ensemble = RefitHalves(rig, best, {data}, context);
  if (const Candidate* other = RunnerUp(field)) {
    result.ensemble.push_back(ToTwin(rig, other->model, data));
  }

  const double affordable =
      kFinalWork * kFinalSamples / (14 * IterationWork(best.model, kFinalSamples));
  Dataset all = Dataset::Choose(signals, std::min<double>(affordable, kFinalSamples), delay);
  Candidate extended;
  if (all.size() > 1.2 * data.size()) extended = Extend(best, data, all, context);
  if (std::isfinite(extended.score)) {
    best = std::move(extended);
  } else {
    all = data;
  }

  // A twin that needs no K already runs free as well as it can, and an unstable one cannot at all.
  if (purpose == Purpose::kSimulation && best.freedom.gain != Gain::kZero &&
      best.model.Radius() < 1.02) {
    const Dataset runs = Dataset::Choose(signals, kFreeRunSamples, delay);
    const Model guide = Extend(best, all, runs, context).model;
    if (std::optional<FreeRunFit> fit = FitFreeRun(guide, runs, kFreeRunWork, seed, context)) {
      best.model = std::move(fit->model);
      all = runs;
      errors.free_run = fit->held_out_error;
      errors.run_length = runs.size() / 8;
      result.report.figures.push_back({"twin.members", static_cast<double>(fit->members)});
    }
  }
  RETURN_IF_ERROR(context.Checkpoint("fitting the twin", 1));
  result.twin = ToTwin(rig, best.model, all);
  ReportModel(rig, best.model, all, result.report);
  ReportErrors(rig, signals, errors, result.explained, result.report);
  return result;
}

}  // namespace flyball
