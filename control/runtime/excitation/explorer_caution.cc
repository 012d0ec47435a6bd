// The part of Explorer that notices trouble and backs off.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "control/runtime/excitation/explorer.h"
#include "control/runtime/kernels/common.h"

namespace flyball {

// A rig that was on the move before the inputs were, such as a tank that drains, misleads the
// model. Once that is over, it is best to start again.
bool Explorer::DriftHasEnded() noexcept {
  bool ended = false;
  for (Sensor& sensor : sensors_) {
    const double moved = (sensor.smooth - sensor.start) / sensor.band.width();
    if (now_ == kListening && std::abs(moved) > 0.04)
      sensor.drift = (sensor.smooth - sensor.start) / kListening;
    if (sensor.drift == 0 || std::abs(moved) < 0.3) continue;
    if (sensor.slope / sensor.drift > 0.1) return false;
    ended = true;
  }
  return ended && beginnings_ < 3 && now_ < budget_ / 4;
}

// So it is if the model is sure that the inputs only do harm, since inputs that stay put teach it
// no better.
bool Explorer::Stranded() noexcept {
  bool idle = !opening_;
  for (const Actuator& actuator : actuators_)
    idle = idle && std::abs(actuator.eased - actuator.start) < kFirstReach;
  double distance = 0;
  for (const Sensor& sensor : sensors_) {
    distance +=
        std::abs(sensor.smooth - std::clamp(sensor.smooth, sensor.band.low, sensor.band.high)) /
        sensor.band.width();
  }
  if (!idle || distance < 0.05 || distance < stranded_at_ - 0.03 || stranded_for_ == 0) {
    stranded_at_ = distance;
    stranded_for_ = 0;
  }
  return ++stranded_for_ > 30 + 2 * delay_;
}

// Until it is under way, an output that starts outside its band may go back to where it was.
Explorer::Range Explorer::HomeOf(const Sensor& sensor) const noexcept {
  const double home =
      opening_ || !sensor.seen.Meets(sensor.band) ? sensor.start : sensor.band.middle();
  return {std::min(sensor.band.low, home), std::max(sensor.band.high, home)};
}

double Explorer::Excursion(const Sensor& sensor, double ahead) const noexcept {
  const auto [low, high] = HomeOf(sensor);
  const double y = sensor.smooth + ahead * sensor.slope;
  return std::max({0.0, (low - y) / (low + 1e-9), (y - high) / (1 - high + 1e-9)});
}

bool Explorer::HeadsForLimit() noexcept {
  bool alarm = false;
  for (int j = 0; j < y_.size(); ++j) {
    Sensor& sensor = sensors_[j];
    // An alpha-beta filter, slower on a slower rig.
    const double alpha = 1 / std::clamp(time_scale_ / 8, 1.5, 6.0);
    const double surprise = y_[j] - (sensor.smooth += sensor.slope);
    sensor.smooth += alpha * surprise;
    sensor.slope += alpha * alpha / (2 - alpha) * surprise / 2;
    sensor.seen = {std::min(sensor.seen.low, sensor.smooth),
                   std::max(sensor.seen.high, sensor.smooth)};

    const double excursion = Excursion(sensor, 0);
    worst_excursion_ = std::max(worst_excursion_, excursion);
    const double lead = 3 + std::min<double>(model_.delay(j), model_.lag(j));
    const double ahead = Excursion(sensor, lead);
    if (excursion < 0.25 && now_ >= retreat_end_) sensor.alarm_at = 0.5;
    if (excursion > 0 && ahead > std::max(sensor.alarm_at, excursion)) {
      sensor.alarm_at = std::max(0.5, excursion + 0.03);
      alarm = true;
    }
  }
  return alarm && now_ > kListening;
}

void Explorer::Soften() noexcept { boldness_ = std::max(0.6 * boldness_, 0.05); }

// Then the model is wrong, and the best guess is what a trip would do. That would only feed an
// output that is ringing, and is no help to one that is heading back to where it started.
bool Explorer::RetreatHasFailed() const noexcept {
  for (int j = 0; j < y_.size(); ++j) {
    const Sensor& sensor = sensors_[j];
    const bool ringing = model_.trusted(j) && model_.damping(j) < 1 && model_.lag(j) < now_ / 4.0;
    const bool homewards = sensor.smooth < sensor.band.low ? sensor.start < sensor.band.low
                                                           : sensor.start > sensor.band.high;
    if (Excursion(sensor, 0) > 0.6 && !ringing && !homewards) return true;
  }
  return false;
}

void Explorer::Retreat() noexcept {
  const bool begins = now_ >= retreat_end_;
  if (begins) Soften();
  opening_ = false;
  const double length =
      std::clamp(2 * time_scale_, kShortestLevel, std::max(budget_ / 40, kShortestLevel));
  level_end_ = retreat_end_ = now_ + length;
  if (approach_ < 1 || (!begins && RetreatHasFailed())) {
    if (led_) approach_ = 0;
    for (int i = 0; i < u_.size(); ++i) actuators_[i].level = actuators_[i].eased = origin_[i];
    level_end_ = retreat_end_ = now_ + kShortestLevel + delay_;
    return;
  }
  if (!begins && now_ < level_start_ + 3) return;
  level_start_ = now_;
  attempts_ = 0;
  for (Sensor& sensor : sensors_) sensor.target = sensor.band.middle();
  for (Actuator& actuator : actuators_) actuator.whim = actuator.start;
  Aim(length);
}

bool Explorer::LeadsOutOfBand() const noexcept {
  if (now_ < level_start_ + 3 || now_ < retreat_end_ || now_ <= kListening) return false;
  for (int j = 0; j < y_.size(); ++j) {
    const Range& band = sensors_[j].band;
    const double soon = Forecast(j, 0),
                 later = Forecast(j, std::min<double>(level_end_ - now_, 4 + time_scale_ / 8));
    const double below = band.low - std::min(0.05 * band.width(), 0.2 * band.low);
    const double above = band.high + std::min(0.05 * band.width(), 0.2 * (1 - band.high));
    if (Stirred(j) && (later < std::min(below, soon) || later > std::max(above, soon))) return true;
  }
  return false;
}

// A retreat comes too late for an output with momentum. So if its swing would come near a
// limit, the inputs give way, as little as will do, to those that brake it. Nothing is left to the
// damping, which is the last thing to be known.
void Explorer::CatchSwing(int output, std::span<double> inputs) noexcept {
  constexpr int kSteps = 16;
  constexpr double kLeeway = 0.15;  // Of the way from the band to the limit.
  const std::optional<Oscillation> swing = model_.SuspectedOscillation(output);
  if (!swing) return;
  const Range home = HomeOf(sensors_[output]);
  const double low = std::lerp(home.low, 0, kLeeway), high = std::lerp(home.high, 1, kLeeway);
  const double* gains = swing->gains.data();
  const double wanted = swing->rest + fb_dot(gains, inputs.data(), inputs.size());
  const double braking = swing->position - 0.7 * swing->speed;
  double change = 0, least = INFINITY;
  for (int step = 0; step <= kSteps && least > 0; ++step) {
    const double level = std::lerp(wanted, braking, 1.0 * step / kSteps);
    const double amplitude = std::hypot(swing->position - level, swing->speed);
    const double excess = std::max(level + amplitude - high, low - (level - amplitude));
    if (excess >= least) continue;
    least = excess;
    change = level - wanted;
  }
  if (change == 0) return;
  const double strength = fb_dot(gains, gains, inputs.size()) + 1e-12;
  for (int i = 0; i < inputs.size(); ++i) {
    const Range allowed = Allowed(i, kShortestLevel);
    inputs[i] = std::clamp(inputs[i] + change * gains[i] / strength,
                           std::min(inputs[i], allowed.low), std::max(inputs[i], allowed.high));
  }
}

// Easing over τ divides the ringing that a move starts by about ωτ.
double Explorer::EasingAgainstRinging() const noexcept {
  double easing = 0;
  for (int j = 0; j < y_.size(); ++j) {
    const double zeta = model_.damping(j), end = std::clamp(sensors_[j].forecast, 0.05, 0.95);
    if (zeta >= 1 || !Stirred(j)) continue;
    double move = 0;
    for (int i = 0; i < u_.size(); ++i)
      move += model_.Gain(j, i, 0) * (actuators_[i].level - actuators_[i].eased);
    const double overshoot = std::abs(move) * std::exp(-std::numbers::pi * zeta);
    const double room = 0.15 * std::min(end, 1 - end);
    const double division = std::clamp(overshoot / room - 0.5, 0.06 / zeta, 6.0);
    easing = std::max(easing, division * model_.lag(j) / std::numbers::pi);
  }
  return easing;
}

}  // namespace flyball
