#pragma once

#include <cmath>

#include "control/rig/link_spec.h"
#include "gateway/instant.h"

namespace flyball {

// Compares what one actuator has with what it was sent. One that differs is given as long as it
// keeps moving towards its recent commands, so a slow valve needs no setting.
class ActuatorWatch {
 public:
  // `span` is that of the input's range.
  ActuatorWatch(const Readback& readback, double span) noexcept;

  void Command(double value, Instant now) noexcept;
  // A reading before the first command is not judged.
  void Observe(double actual, Instant now) noexcept;

  double command() const noexcept { return command_; }
  double actual() const noexcept { return actual_; }
  // Each of these implies the one before. The latest reading was outside the tolerance; it had come
  // no closer since an earlier one; and that has lasted for `lag_s`.
  bool differs() const noexcept { return differs_; }
  bool stuck() const noexcept { return differs_ && stuck_s_ > 0; }
  bool ignores_commands() const noexcept { return differs_ && stuck_s_ >= lag_s_; }

 private:
  struct Range {
    double low = INFINITY;
    double high = -INFINITY;
  };

  bool HasComeCloser() const noexcept;

  double tolerance_, lag_s_;
  double least_move_;  // That counts as one.
  double command_ = NAN, previous_command_ = NAN, actual_ = NAN;
  Range newer_, older_;  // The commands since newer_since_, and those of `lag_s` or more before it.
  Instant newer_since_, observed_;
  double mark_ = NAN;  // Where the actuator was when it last made progress.
  bool differs_ = false;
  double stuck_s_ = 0;
};

}  // namespace flyball
