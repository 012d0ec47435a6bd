#include "control/learning/validation/forecast.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "control/learning/numerics/parallel.h"
#include "control/rig/status.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

constexpr double kWidestGain = 4;
constexpr int kMostPoints = 1000;

enum Part { kTour, kPath, kGainUp, kGainDown, kDelay, kParts };

struct Outcome {
  Trace tour, calm_tour, path;
  double gain_up = 1, gain_down = 1, delay = 0;
};

// The largest share in [0, 1] that `passes`, to within a sixteenth.
template <typename Passes>
double Bisect(Passes passes) {
  if (passes(1.0)) return 1;
  double low = 0, high = 1;
  for (int pass = 0; pass < 4; ++pass) {
    const double middle = (low + high) / 2;
    (passes(middle) ? low : high) = middle;
  }
  return low;
}

void Measure(Part part, Controller& controller, const Course& course, int hold, Outcome& outcome) {
  const auto margin = [&](auto mismatch) {
    return mismatch(Bisect(
        [&](double share) { return !course.NudgeFault(controller, hold, mismatch(share)); }));
  };
  if (part == kTour) {
    Scenario tour = course.Tour(hold);
    outcome.tour = course.Run(controller, tour);
    tour.noise_seed.reset();
    outcome.calm_tour = course.Run(controller, tour);
  } else if (part == kPath) {
    if (!course.rig().task.irl) outcome.path = course.Run(controller, course.Path(hold));
  } else if (part == kDelay) {
    outcome.delay =
        margin([&](double share) { return Mismatch{.delay = share * share * hold / 5}; }).delay;
  } else {
    const double widest = part == kGainUp ? kWidestGain : 1 / kWidestGain;
    (part == kGainUp ? outcome.gain_up : outcome.gain_down) =
        margin([&](double share) { return Mismatch{.gain = std::pow(widest, share)}; }).gain;
  }
}

double Rms(const Matrix& values) { return values.norm() / std::sqrt(values.size()); }

void AddTrackingFigures(const std::string& prefix, const Outcome& outcome, const Rig& rig, int hold,
                        Report& report) {
  const auto add = [&](const std::string& name, double value, const std::string& unit) {
    report.figures.push_back({absl::StrCat(prefix, ".", name), value, unit});
  };
  const Trace& calm = outcome.calm_tour;
  add("cost", outcome.tour.Cost(), "");
  add("settling_time", SettlingSamples(calm, 0, hold) * rig.period_s, "s");
  for (int j = 0; j < rig.task.tracks.size(); ++j) {
    const Track& track = rig.task.tracks[j];
    const Output& output = rig.outputs[track.output];
    add(output.name + ".rms_error", Rms(outcome.tour.errors.row(j)) * track.span(), output.unit);
    if (!outcome.path.escaped) {
      add(output.name + ".path_error",
          Rms(outcome.path.errors.row(j).tail(4 * hold)) * track.span(), output.unit);
    }
    const double step = std::max(std::abs(calm.errors(j, 0)), 1e-3);
    const double beyond = calm.errors.row(j).head(hold).maxCoeff();
    add(output.name + ".overshoot", 100 * std::max(0.0, beyond) / step, "%");
  }
  const int moves = outcome.tour.inputs.cols() - 1;
  add("effort",
      100 * Rms(outcome.tour.inputs.rightCols(moves) - outcome.tour.inputs.leftCols(moves)),
      "% per sample");
}

void WarnOfBands(const Trace& tour, const Rig& rig, Report& report) {
  for (int i = 0; i < rig.outputs.size(); ++i) {
    const Output& output = rig.outputs[i];
    const double excess =
        std::max(tour.outputs.row(i).maxCoeff() - output.band_max.value_or(INFINITY),
                 output.band_min.value_or(-INFINITY) - tour.outputs.row(i).minCoeff());
    if (excess < 0.01 * output.span()) continue;
    report.warnings.push_back(absl::StrFormat(
        "On the twin, %s leaves its band by %.2g. Only the default method plans for bands, and a "
        "sudden load can still push an output out for a moment.",
        output.name, excess));
  }
}

Plot TourPlot(std::span<const Contender> contenders, const std::vector<Outcome>& outcomes,
              const Course& course, int hold, int j) {
  const Rig& rig = course.rig();
  const int output = rig.task.tracks[j].output;
  const Matrix references = course.Tour(hold).references;
  Plot plot{.title = "Predicted response of " + rig.outputs[output].name,
            .x_label = "time (s)",
            .y_label = rig.outputs[output].unit,
            .series = {{"reference"}}};
  for (const Contender& contender : contenders) plot.series.push_back({contender.name});
  for (int k = 0; k < references.cols(); k += 1 + references.cols() / kMostPoints) {
    plot.x.push_back(k * rig.period_s);
    plot.series[0].y.push_back(references(j, k));
    for (int c = 0; c < outcomes.size(); ++c) {
      const Matrix& outputs = outcomes[c].tour.outputs;
      plot.series[c + 1].y.push_back(k < outputs.cols() ? outputs(output, k) : NAN);
    }
  }
  return plot;
}

}  // namespace

int SettlingSamples(const Trace& trace, int start, int hold) {
  if (trace.errors.cols() < start + hold) return hold;
  const double band = 0.05 * trace.errors.col(start).lpNorm<Eigen::Infinity>();
  int samples = hold;
  while (samples > 0 && trace.errors.col(start + samples - 1).lpNorm<Eigen::Infinity>() <= band) {
    --samples;
  }
  return samples + 1;
}

absl::Status Forecast(std::span<const Contender> contenders, const Course& course, int hold,
                      const Context& context, Report& report) {
  RETURN_IF_ERROR(context.Checkpoint("validating", 0.5));
  for (const Contender& contender : contenders) {
    RETURN_IF_ERROR(CheckPolicy(*contender.policy).status());
  }
  std::vector<Outcome> outcomes(contenders.size());
  ParallelFor(context, contenders.size() * kParts, [&](int i) {
    const auto controller = *PolicyController::Create(*contenders[i / kParts].policy);
    Measure(static_cast<Part>(i % kParts), *controller, course, hold, outcomes[i / kParts]);
  });

  const Rig& rig = course.rig();
  WarnOfBands(outcomes.front().tour, rig, report);
  for (int c = 0; c < contenders.size(); ++c) {
    const std::string& name = contenders[c].name;
    const Outcome& outcome = outcomes[c];
    if (outcome.tour.escaped || outcome.calm_tour.escaped) {
      report.notes.push_back(
          absl::StrCat("Under \"", name, "\", the twin leaves the rig's limits."));
      continue;
    }
    if (!rig.task.irl) AddTrackingFigures(name, outcome, rig, hold, report);
    report.figures.push_back({name + ".gain_margin_up", outcome.gain_up, "×"});
    report.figures.push_back({name + ".gain_margin_down", outcome.gain_down, "×"});
    report.figures.push_back({name + ".delay_margin", outcome.delay * rig.period_s, "s"});
  }
  for (int j = 0; j < rig.task.tracks.size(); ++j) {
    report.plots.push_back(TourPlot(contenders, outcomes, course, hold, j));
  }
  return absl::OkStatus();
}

}  // namespace flyball
