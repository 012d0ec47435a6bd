#pragma once

#include <algorithm>
#include <cmath>

#include "control/rig/rig.h"

namespace flyball {

// What an input does with commands at the rig's period: its range, its rate and its resolution.
// The gateway, validation, the designers and the export all ask this class. Real-time.
class Actuator {
 public:
  Actuator(const Input& input, double period_s)
      : min_(input.min),
        max_(input.max),
        max_move_(input.max_rate.value_or(INFINITY) * period_s),
        resolution_(input.resolution) {}

  // The most that it can move in one sample.
  double max_move() const noexcept { return std::min(max_move_, max_ - min_); }

  // The nearest to `command` that is in range, and within one move of the `last` limited command.
  double Limit(double command, double last) const noexcept {
    return std::clamp(std::clamp(command, last - max_move_, last + max_move_), min_, max_);
  }

  // The nearest to `command` of the values in range that the input can take.
  double Round(double command) const noexcept {
    constexpr double kSlack = 1e-6;  // Of a step: 0.3 / 0.1 is just below 3.
    const auto [step, origin] = resolution_;
    if (step > 0) {
      const double lowest = std::ceil((min_ - origin) / step - kSlack);
      const double highest = std::floor((max_ - origin) / step + kSlack);
      const double steps = std::max(std::round((command - origin) / step), lowest);
      command = origin + step * std::min(steps, highest);
    }
    return std::clamp(command, min_, max_);
  }

 private:
  double min_, max_, max_move_;
  Resolution resolution_;
};

}  // namespace flyball
