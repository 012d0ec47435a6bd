#include "gateway/sim/plant.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace flyball {

Plant::Plant(const RigFile& file, std::uint64_t seed)
    : spec_(*file.simulation),
      outputs_(file.rig.outputs),
      step_s_(file.rig.period_s / spec_.substeps),
      process_noise_(seed, 1),
      sensor_noise_(seed, 2) {
  const std::vector<std::string> names = spec_.Variables(file.rig);
  // The parser has compiled each formula once already.
  const auto compile = [&](const std::string& text) { return *Expression::Compile(text, names); };
  for (const auto& actuator : spec_.actuators) actuators_.push_back({compile(actuator.load)});
  for (const auto& term : spec_.terms) terms_.push_back(compile(term.value));
  for (const auto& state : spec_.states) rates_.push_back(compile(state.rate));
  for (const auto& sensor : spec_.sensors) sensors_.push_back(compile(sensor.value));
  variables_.resize(names.size());
  Restart(0);
}

void Plant::Restart(double time) {
  state_.clear();
  for (const auto& state : spec_.states) state_.push_back(state.initial);
  for (std::size_t i = 0; i < actuators_.size(); ++i) {
    actuators_[i].acting = spec_.actuators[i].initial;
    actuators_[i].pending.clear();
  }
  SetVariables(time, state_);
  readings_.resize(sensors_.size());
  due_.assign(sensors_.size(), time);
  measured_ = false;
}

void Plant::Command(int input, double value) {
  actuators_[input].pending.emplace_back(time() + spec_.actuators[input].delay_s, value);
}

void Plant::SetVariables(double time, std::span<const double> state) {
  auto next = variables_.begin();
  *next++ = time;
  for (Actuator& actuator : actuators_)
    *next++ = actuator.acting + actuator.load.Evaluate(variables_);
  next = std::ranges::copy(state, next).out;
  for (Expression& term : terms_) *next++ = term.Evaluate(variables_);
}

// Classical Runge–Kutta, and Euler–Maruyama for the noise.
void Plant::Step(double duration) {
  constexpr double kAt[] = {0, 0.5, 0.5, 1, 0}, kWeight[] = {1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6};
  const double start = time();
  std::vector<double> trial = state_, next = state_;
  for (int stage = 0; stage < 4; ++stage) {
    SetVariables(start + kAt[stage] * duration, trial);
    for (std::size_t i = 0; i < state_.size(); ++i) {
      const double change = duration * rates_[i].Evaluate(variables_);
      next[i] += kWeight[stage] * change;
      trial[i] = state_[i] + kAt[stage + 1] * change;
    }
  }
  for (std::size_t i = 0; i < state_.size(); ++i) {
    state_[i] = next[i] + spec_.states[i].noise * std::sqrt(duration) * process_noise_.Normal();
  }
  SetVariables(start + duration, state_);
  measured_ = false;
}

void Plant::AdvanceTo(double end) {
  const double instant = 1e-6 * step_s_;  // Times closer than this differ only by rounding.
  while (time() + instant < end) {
    double until = std::min(end, time() + step_s_);
    for (Actuator& actuator : actuators_) {
      auto& pending = actuator.pending;
      for (; !pending.empty() && pending.front().first <= time() + instant; pending.pop_front()) {
        actuator.acting = pending.front().second;
      }
      if (!pending.empty()) until = std::min(until, pending.front().first);
    }
    Step(until - time());
  }
}

double Plant::Sense(int i) {
  const SimulationSpec::Sensor& sensor = spec_.sensors[i];
  double value = sensors_[i].Evaluate(variables_) + sensor.noise * sensor_noise_.Normal();
  if (const Output& output = outputs_[i]; output.wraps > 0) {
    const double middle = std::midpoint(output.min, output.max);
    value = middle + output.Difference(value, middle);
  }
  return sensor.resolution > 0 ? std::round(value / sensor.resolution) * sensor.resolution : value;
}

std::span<const double> Plant::Measure() {
  if (std::exchange(measured_, true)) return readings_;
  const double now = time() + 1e-3 * step_s_;  // Allows for rounding.
  for (std::size_t i = 0; i < sensors_.size(); ++i) {
    if (now < due_[i]) continue;
    readings_[i] = Sense(i);
    if (const double every = outputs_[i].every_s; every > 0) {
      due_[i] = (std::floor(now / every) + 1) * every;
    }
  }
  return readings_;
}

}  // namespace flyball
