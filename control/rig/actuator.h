#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "control/rig/rig.h"

namespace flyball {

// What an input does with commands at the rig's period: its range, its rate, its levels or
// resolution, and its least hold. The gateway, validation, the designers and the export all ask
// this class. Real-time. `input` must outlive it.
class Actuator {
 public:
  Actuator(const Input& input, double period_s)
      : min_(input.min),
        max_(input.max),
        max_move_(input.max_rate.value_or(INFINITY) * period_s),
        resolution_(input.resolution),
        levels_(input.levels),
        hold_(std::clamp(std::ceil(input.min_hold_s / period_s - kSlack), 1.0, 1e9)) {}

  // The fewest samples for which it keeps a value.
  int hold() const noexcept { return hold_; }

  // The most that it can move in one sample.
  double max_move() const noexcept { return std::min(max_move_, max_ - min_); }

  // The nearest to `command` that is in range, and within one move of the `last` limited command.
  double Limit(double command, double last) const noexcept {
    return std::clamp(std::clamp(command, last - max_move_, last + max_move_), min_, max_);
  }

  // The nearest to `command` of the values in range that the input can take.
  double Round(double command) const noexcept {
    if (!levels_.empty()) {
      return std::ranges::min(levels_, {}, [&](double level) { return std::abs(level - command); });
    }
    const auto [step, origin] = resolution_;
    if (step > 0) {
      const double lowest = std::ceil((min_ - origin) / step - kSlack);
      const double highest = std::floor((max_ - origin) / step + kSlack);
      const double steps = std::max(std::round((command - origin) / step), lowest);
      command = origin + step * std::min(steps, highest);
    }
    return std::clamp(command, min_, max_);
  }

  // Sets it to `value` at once, as a safe value does. It is then free to change.
  void Force(double value) noexcept {
    limited_ = sent_ = value;
    wait_ = 0;
  }

  // Call it once in each sample, after a first Force. Returns what may be sent for `command`, on a
  // level if there are levels. A command that is not finite leaves the input where it is.
  double Drive(double command) noexcept {
    wait_ -= wait_ > 0;
    if (!std::isfinite(command)) return sent_;
    limited_ = Limit(command, limited_);
    const double next = levels_.empty() ? limited_ : Round(limited_);
    if (wait_ == 0 && next != sent_) {
      sent_ = next;
      wait_ = hold_;
    }
    if (levels_.empty()) limited_ = sent_;
    return sent_;
  }

 private:
  static constexpr double kSlack = 1e-6;  // Of a step: 0.3 / 0.1 is just below 3.

  double min_, max_, max_move_;
  Resolution resolution_;
  std::span<const double> levels_;
  int hold_;
  double limited_ = 0;  // Before rounding, which could swallow a slow move.
  double sent_ = 0;
  int wait_ = 0;  // Samples until it may change.
};

}  // namespace flyball
