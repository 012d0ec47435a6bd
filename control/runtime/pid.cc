#include "control/runtime/pid.h"

#include <algorithm>
#include <cmath>

namespace flyball {

Pid::Pid(const Rig& rig, std::span<const PidLoop> loops)
    : period_s_(rig.period_s), inputs_(rig.inputs), integral_(rig.inputs.size()), modulator_(rig) {
  const std::vector<Track>& tracks = rig.task.tracks;
  for (const PidLoop& tuning : loops) {
    const auto track = std::ranges::find(tracks, tuning.output, &Track::output);
    loops_.push_back({tuning, rig.outputs[tuning.output],
                      track == tracks.end() ? -1 : static_cast<int>(track - tracks.begin())});
  }
}

void Pid::TakeOver(const Observation& observation) noexcept {
  for (int i = 0; i < inputs_.size(); ++i) {
    integral_[i] = inputs_[i].safe.value_or(observation.applied[i]);
  }
  for (Loop& loop : loops_) {
    loop.age_s = loop.push = 0;
    integral_[loop.tuning.input] = observation.applied[loop.tuning.input];
  }
  for (const Loop& loop : loops_) {
    if (loop.tuning.bias) integral_[loop.tuning.input] = *loop.tuning.bias;
  }
  modulator_.Reset();
  first_ = false;
}

void Pid::Follow(Loop& loop, const Observation& observation) noexcept {
  const PidLoop& tuning = loop.tuning;
  const double y = observation.measured[tuning.output];
  const bool waiting = loop.age_s > 0 && loop.age_s < loop.sensor.every_s - period_s_ / 2;
  if (!std::isfinite(y) || (waiting && y == loop.last_reading)) {
    if (loop.age_s > 0) loop.age_s += period_s_;
    if (!waiting) loop.error = 0;
    return;
  }
  if (loop.age_s == 0) loop.first_reading = y;
  const bool tracked = loop.track >= 0 && !observation.reference.empty();
  const double wanted = tracked ? observation.reference[loop.track] : loop.first_reading;
  loop.error = loop.sensor.Difference(tuning.setpoint.value_or(wanted), y);
  loop.push = tuning.kp * loop.error;
  if (loop.age_s > 0)
    loop.push -= tuning.kd * loop.sensor.Difference(y, loop.last_reading) / loop.age_s;
  loop.last_reading = y;
  loop.age_s = period_s_;
}

void Pid::Step(const Observation& observation, std::span<double> command) noexcept {
  if (first_) TakeOver(observation);
  std::ranges::copy(integral_, command.begin());
  for (Loop& loop : loops_) {
    Follow(loop, observation);
    command[loop.tuning.input] += loop.push;
  }
  for (const Loop& loop : loops_) {
    const int i = loop.tuning.input;
    const double change = loop.tuning.ki * loop.error * period_s_;
    const bool winds_up = change > 0 ? command[i] >= inputs_[i].max : command[i] <= inputs_[i].min;
    if (!winds_up) integral_[i] += change;
  }
  for (int i = 0; i < inputs_.size(); ++i) {
    command[i] = std::clamp(command[i], inputs_[i].min, inputs_[i].max);
  }
  modulator_.Step(observation.applied, command);
}

}  // namespace flyball
