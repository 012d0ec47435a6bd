#include "control/runtime/excitation/safety_filter.h"

#include <cmath>
#include <numbers>

#include "control/runtime/kernels/common.h"

namespace flyball {
namespace {

// Excursions, from 0 at the edge of an output's home to 1 at its limit.
constexpr double kBraking = 0.15;
constexpr double kAllClear = 0.25;
constexpr double kAlarm = 0.5;
constexpr double kOverrun = 0.6;
constexpr double kWorsening = 0.03;  // Between two alarms.

constexpr double kSmoothing = 1.0 / 8;        // Of the time scale.
constexpr Range kSmoothedSamples = {1.5, 6};  // More would only delay the alarm.
constexpr double kReaction = 3;               // Samples that the smoothing and a command take.

constexpr int kBrakingSteps = 16;
constexpr double kBrakingDamping = 0.35;
constexpr double kRingingRoom = 0.15;   // Of the way from an output's level to its limit.
constexpr double kLeastDamping = 0.06;  // Below this, even a small move is eased.
constexpr double kLongestEasing = 6;    // Radians of the resonance.

double Excursion(const Range& home, double y) {
  return std::max({0.0, (home.low - y) / home.low, (y - home.high) / (1 - home.high)});
}

}  // namespace

void SafetyFilter::Reset(std::span<const double> y) noexcept {
  for (int j = 0; j < y.size(); ++j) {
    watches_[j] = {.start = y[j], .smooth = y[j], .seen = {y[j], y[j]}};
  }
}

void SafetyFilter::Observe(std::span<const double> y, double time_scale, bool opening) noexcept {
  const double alpha = 1 / kSmoothedSamples.Nearest(kSmoothing * time_scale);
  for (int j = 0; j < y.size(); ++j) {
    Watch& watch = watches_[j];
    // An alpha-beta filter.
    const double surprise = y[j] - (watch.smooth += watch.slope);
    watch.smooth += alpha * surprise;
    watch.slope += alpha * alpha / (2 - alpha) * surprise / 2;
    watch.seen = watch.seen.With(watch.smooth);
    const double start = std::clamp(watch.start, 1e-9, 1 - 1e-9);
    watch.home = opening || !watch.seen.Meets(watch.band) ? watch.band.With(start) : watch.band;
  }
}

bool SafetyFilter::RaisesAlarm(bool retreating) noexcept {
  bool alarm = false;
  for (int j = 0; j < watches_.size(); ++j) {
    Watch& watch = watches_[j];
    const double lead =
        kReaction + std::max(wait_, std::min<double>(model_.delay(j), model_.lag(j)));
    const double now = Excursion(watch.home, watch.smooth);
    const double ahead = Excursion(watch.home, watch.smooth + lead * watch.slope);
    if (now < kAllClear && !retreating) watch.alarm_at = kAlarm;
    if (now > 0 && ahead > std::max(watch.alarm_at, now)) {
      watch.alarm_at = std::max(kAlarm, now + kWorsening);
      alarm = true;
    }
  }
  return alarm;
}

// An output on the side where it started does not count: the first inputs would keep it there.
bool SafetyFilter::Overrun() const noexcept {
  return std::ranges::any_of(watches_, [](const Watch& watch) {
    const bool homewards = watch.smooth < watch.band.low ? watch.start < watch.band.low
                                                         : watch.start > watch.band.high;
    return Excursion(watch.home, watch.smooth) > kOverrun && !homewards;
  });
}

bool SafetyFilter::Alarming(int output, double y) const noexcept {
  return Excursion(watches_[output].home, y) > kAlarm;
}

// An alarm comes too late for an output with momentum. Nothing is left to the rig's own damping,
// which is the last thing to be known.
void SafetyFilter::Brake(std::span<const Range> allowed, std::span<double> inputs) noexcept {
  for (int j = 0; j < watches_.size(); ++j) {
    const std::optional<Oscillation> swing = model_.SuspectedOscillation(j);
    if (!swing) continue;
    const Range& home = watches_[j].home;
    const double low = std::lerp(home.low, 0, kBraking), high = std::lerp(home.high, 1, kBraking);
    const double* gains = swing->gains.data();
    const double wanted = swing->rest + fb_dot(gains, inputs.data(), inputs.size());
    const double braking = swing->position - 2 * kBrakingDamping * swing->speed;
    double change = 0, least = INFINITY;
    for (int step = 0; step <= kBrakingSteps && least > 0; ++step) {
      const double level = std::lerp(wanted, braking, 1.0 * step / kBrakingSteps);
      const double amplitude = std::hypot(swing->position - level, swing->speed);
      const double excess = std::max(level + amplitude - high, low - (level - amplitude));
      if (excess >= least) continue;
      least = excess;
      change = level - wanted;
    }
    const double strength = fb_dot(gains, gains, inputs.size()) + 1e-12;
    for (int i = 0; i < inputs.size(); ++i) {
      inputs[i] = allowed[i].With(inputs[i]).Nearest(inputs[i] + change * gains[i] / strength);
    }
  }
}

// Easing over τ divides the ringing that a move starts by about ½ + ωτ.
double SafetyFilter::Easing(int output, double move, double end) const noexcept {
  const double zeta = model_.damping(output);
  if (zeta >= 1) return 0;
  const double overshoot = std::abs(move) * std::exp(-std::numbers::pi * zeta);
  const double room = kRingingRoom * std::max(std::min(end, 1 - end), 0.05);
  const double radians = std::clamp(overshoot / room - 0.5, kLeastDamping / zeta, kLongestEasing);
  return radians * model_.lag(output) / std::numbers::pi;
}

}  // namespace flyball
