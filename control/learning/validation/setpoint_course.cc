#include "control/learning/validation/setpoint_course.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace flyball {
namespace {

constexpr double kLoad = 0.05;  // Of an input's span.

double Rms(const Matrix& values) { return values.norm() / std::sqrt(values.size()); }

}  // namespace

SetpointCourse::SetpointCourse(const Rig& rig, const Twin& twin, std::uint64_t seed)
    : Course(rig, twin, seed), middle_(model_.OperatingPoint(rig, 0.5, kReserve)) {
  const auto held = [&](const auto& position, double reserve) {
    return model_.Tracked(rig, model_.OperatingPoint(rig, position, reserve));
  };
  centre_ = model_.Tracked(rig, middle_);
  high_ = held(0.97, kReserve);
  low_ = held(0.03, kReserve);
  apart_ = held(Alternating(centre_.size(), 0.7, 0.45), kReserve);
  near_ = held(0.65, 2 * kReserve);
}

Scenario SetpointCourse::Steps(const std::vector<Vector>& setpoints, int hold) const {
  Matrix references(centre_.size(), setpoints.size() * hold);
  for (int k = 0; k < references.cols(); ++k) references.col(k) = setpoints[k / hold];
  return {.x = middle_.x, .u = middle_.u, .references = references, .noise_seed = seed_};
}

Scenario SetpointCourse::Tour(int hold) const {
  Scenario scenario = Steps({high_, low_, apart_, apart_, centre_}, hold);
  scenario.load = Alternating(model_.inputs(), -kLoad, kLoad);
  scenario.load_from = 3 * hold;
  return scenario;
}

Scenario SetpointCourse::Path(int hold) const {
  Scenario scenario = Steps(std::vector(5, high_), hold);
  for (int k = 0; k < scenario.references.cols(); ++k) {
    const double wave = std::sin(2 * std::numbers::pi * k / (4.0 * hold));
    scenario.references.col(k) = (high_ + low_) / 2 + wave * (high_ - low_) / 2;
  }
  scenario.announced = true;
  scenario.load = Alternating(model_.inputs(), kLoad, -kLoad);
  return scenario;
}

Trace SetpointCourse::Rise(Controller& controller, int hold) const {
  Scenario scenario = Steps({high_}, hold);
  scenario.noise_seed.reset();
  return Run(controller, scenario);
}

double SetpointCourse::Score(Controller& controller, int hold) const {
  const double tour = Run(controller, Tour(hold)).Cost();
  return (2 * std::log(tour) + std::log(Run(controller, Path(hold)).Cost(hold))) / 3;
}

// The error over the last quarter of each hold, as a share of the track's range, beyond the noise.
bool SetpointCourse::Settles(const Trace& trace, int j, int hold, double tolerance) const {
  const Track& track = rig_.task.tracks[j];
  const double noise = model_.Noise(track.output) * model_.OutputScale(track.output) / track.span();
  for (int end = hold, tail = hold / 4; end <= trace.errors.cols(); end += hold) {
    if (Rms(trace.errors.row(j).segment(end - tail, tail)) > tolerance + 3 * noise) return false;
  }
  return true;
}

std::vector<Figure> SetpointCourse::Figures(const std::string& name, Controller& controller,
                                            const Trace& tour, int hold) const {
  const Trace rise = Rise(controller, hold), path = Run(controller, Path(hold));
  std::vector<Figure> figures = {
      {name + ".cost", tour.Cost()},
      {name + ".settling_time", SettlingSamples(rise, hold) * rig_.period_s, "s"}};
  for (int j = 0; j < centre_.size(); ++j) {
    const Track& track = rig_.task.tracks[j];
    const Output& output = rig_.outputs[track.output];
    const auto add = [&](const char* figure, double value, const std::string& unit) {
      figures.push_back({name + "." + output.name + figure, value, unit});
    };
    add(".rms_error", Rms(tour.errors.row(j)) * track.span(), output.unit);
    if (!path.escaped) {
      add(".path_error", Rms(path.errors.row(j).tail(4 * hold)) * track.span(), output.unit);
    }
    const double step = std::max(std::abs(rise.errors(j, 0)), 1e-3);
    add(".overshoot", 100 * std::max(0.0, rise.errors.row(j).maxCoeff()) / step, "%");
  }
  const int moves = tour.inputs.cols() - 1;
  const double effort = Rms(tour.inputs.rightCols(moves) - tour.inputs.leftCols(moves));
  figures.push_back({name + ".effort", 100 * effort, "% per sample"});
  return figures;
}

int SettlingSamples(const Trace& rise, int hold) {
  if (rise.escaped) return hold;
  const double band = 0.05 * rise.errors.col(0).lpNorm<Eigen::Infinity>();
  int samples = hold;
  while (samples > 0 && rise.errors.col(samples - 1).lpNorm<Eigen::Infinity>() <= band) --samples;
  return samples + 1;
}

}  // namespace flyball
