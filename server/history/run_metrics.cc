#include "server/history/run_metrics.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace flyball {
namespace {

// Shares of the track's span, except for kBand, which is one of the step.
constexpr double kSmallestStep = 0.05;
constexpr double kSmallestBand = 0.01;
constexpr double kBand = 0.05;
// A reference that holds for fewer samples is a path, and not a step.
constexpr int kShortestStep = 5;
// A register's rounding may keep an input this share of its range short of its limit.
constexpr double kNearLimit = 1e-3;

// Lists each signal's figures, and under the bare name, the worst signal's.
class FigureList {
 public:
  // Signals are compared by value / scale.
  void Add(const Signal& signal, const char* name, double value, const std::string& unit,
           double scale) {
    figures_.push_back({signal.name + "." + name, value, unit});
    const auto found = worst_.find(name);
    if (found == worst_.end() || value / scale > found->second.first) {
      worst_[name] = {value / scale, {name, value, unit}};
    }
  }

  void DropWorst(const char* name) { worst_.erase(name); }

  std::vector<Figure> Take() {
    for (auto& [name, worst] : worst_) figures_.push_back(std::move(worst.second));
    return std::move(figures_);
  }

 private:
  std::vector<Figure> figures_;
  std::map<std::string, std::pair<double, Figure>> worst_;
};

}  // namespace

void TrackingMeter::Add(double time, double output, double reference) {
  const double error = reference - output;
  if (!std::isfinite(error)) return;
  ++samples_;
  squares_ += error * error;
  absolutes_ += std::abs(error);
  max_error_ = std::max(max_error_, std::abs(error));

  if (reference != step_.reference) {
    Finish();
    step_ = {.reference = reference, .size = error, .start = time};
  }
  ++step_.samples;
  step_.beyond = std::max(step_.beyond, step_.size > 0 ? -error : error);
  if (std::abs(error) > std::max(kBand * std::abs(step_.size), kSmallestBand * span_)) {
    step_.settled.reset();
  } else if (!step_.settled) {
    step_.settled = time;
  }
}

void TrackingMeter::Finish() {
  if (step_.samples < kShortestStep || std::abs(step_.size) < kSmallestStep * span_) return;
  overshoot_ = std::max(overshoot_.value_or(0), step_.beyond / std::abs(step_.size));
  if (step_.settled) {
    settling_time_ = std::max(settling_time_.value_or(0), *step_.settled - step_.start);
  } else {
    unsettled_ = true;
  }
}

void EffortMeter::Add(double number, double applied) {
  if (!std::isfinite(applied)) return;
  ++samples_;
  if (std::min(applied - min_, max_ - applied) <= kNearLimit * (max_ - min_)) ++saturated_;
  if (number == last_number_ + 1) {
    ++moves_;
    squares_ += (applied - last_applied_) * (applied - last_applied_);
  }
  last_number_ = number;
  last_applied_ = applied;
}

RunMeters::RunMeters(const Rig& rig) {
  for (const Track& track : rig.task.tracks) tracks.emplace_back(track.span());
  for (const Input& input : rig.inputs) inputs.emplace_back(input);
}

std::vector<Figure> RunMeters::Finish(const Rig& rig) {
  FigureList list;
  std::optional<double> cost;
  bool unsettled = false;
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    TrackingMeter& meter = tracks[i];
    if (meter.samples() == 0) continue;
    meter.Finish();
    const Track& track = rig.task.tracks[i];
    const Output& output = rig.outputs[track.output];
    list.Add(output, "rms_error", std::sqrt(meter.mean_square()), output.unit, track.span());
    list.Add(output, "iae", meter.absolute_sum() * rig.period_s,
             output.unit.empty() ? "s" : output.unit + "·s", track.span());
    list.Add(output, "max_error", meter.max_error(), output.unit, track.span());
    if (meter.overshoot()) list.Add(output, "overshoot", 100 * *meter.overshoot(), "%", 1);
    if (meter.settling_time()) list.Add(output, "settling_time", *meter.settling_time(), "s", 1);
    unsettled = unsettled || (meter.overshoot() && !meter.settling_time());
    cost = cost.value_or(0) + track.weight * meter.mean_square() / (track.span() * track.span());
  }
  if (unsettled) list.DropWorst("settling_time");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const EffortMeter& meter = inputs[i];
    if (meter.samples() == 0) continue;
    const Input& input = rig.inputs[i];
    list.Add(input, "effort", std::sqrt(meter.mean_square_move()), input.unit, input.span());
    list.Add(input, "saturation", 100 * meter.saturation(), "%", 1);
    if (cost) {
      *cost += rig.task.move_weight * meter.mean_square_move() / (input.span() * input.span());
    }
  }
  std::vector<Figure> figures = list.Take();
  if (cost) figures.push_back({"cost", *cost});
  return figures;
}

}  // namespace flyball
