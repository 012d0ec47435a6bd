#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "control/runtime/excitation/lag_model.h"

namespace flyball {

// Part of a signal's range, which runs from 0 at its lower limit to 1 at its upper.
struct Range {
  double low = 0;
  double high = 0;

  double middle() const { return (low + high) / 2; }
  double width() const { return high - low; }
  double Nearest(double value) const { return std::clamp(value, low, high); }
  bool Meets(const Range& other) const { return low <= other.high && other.low <= high; }
  Range With(double value) const { return {std::min(low, value), std::max(high, value)}; }
};

// Keeps the outputs of a rig that is being explored away from their limits. It raises an alarm
// from the readings alone, whatever the model says, and it brakes an output that may be a
// resonance. Times are in samples.
class SafetyFilter {
 public:
  struct Watch {
    Range band;  // Where the output is meant to be.
    double start = 0;
    double smooth = 0;  // The reading, filtered.
    double slope = 0;
    Range seen;
    Range home;           // The band, and the start too until the output is under way.
    double alarm_at = 0;  // The excursion that raises the next alarm.

    bool Moved(double share) const { return seen.width() > share * band.width(); }
  };

  // `wait` is the longest that slow sensors and held inputs can put off a reaction.
  SafetyFilter(LagModel& model, int outputs, double wait = 0)
      : model_(model), wait_(wait), watches_(outputs) {}

  void Reset(std::span<const double> y) noexcept;
  Watch& watch(int output) noexcept { return watches_[output]; }
  const Watch& watch(int output) const noexcept { return watches_[output]; }

  // Takes the readings. During the `opening`, outputs may go back to where they started.
  void Observe(std::span<const double> y, double time_scale, bool opening) noexcept;
  // Whether an output heads for a limit. In a retreat, only one that has gone further counts.
  bool RaisesAlarm(bool retreating) noexcept;
  // Whether an output is so far out that the model must be wrong about the way back.
  bool Overrun() const noexcept;
  // Whether this value of the output would raise an alarm.
  bool Alarming(int output, double y) const noexcept;

  // If a resonance would swing near a limit, changes the inputs as little as will brake it.
  void Brake(std::span<const Range> allowed, std::span<double> inputs) noexcept;
  // How long a move of the output to `end` must take so as not to set it ringing.
  double Easing(int output, double move, double end) const noexcept;

 private:
  LagModel& model_;
  const double wait_;
  std::vector<Watch> watches_;
};

}  // namespace flyball
