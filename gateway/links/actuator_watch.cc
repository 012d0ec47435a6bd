#include "gateway/links/actuator_watch.h"

#include <algorithm>
#include <utility>

namespace flyball {

ActuatorWatch::ActuatorWatch(const Readback& readback, double span) noexcept
    : tolerance_(readback.tolerance + 1e-9 * span),
      lag_s_(readback.lag_s),
      least_move_(std::min(tolerance_, 0.005 * span)) {}

void ActuatorWatch::Command(double value, Instant now) noexcept {
  if (now >= After(lag_s_, newer_since_)) {
    older_ = std::exchange(newer_, {});
    newer_since_ = now;
  }
  newer_ = {std::min(newer_.low, value), std::max(newer_.high, value)};
  previous_command_ = std::exchange(command_, value);
}

void ActuatorWatch::Observe(double actual, Instant now) noexcept {
  const double elapsed_s = ToSeconds(now - std::exchange(observed_, now));
  const bool differed = std::exchange(differs_, std::abs(actual - command_) > tolerance_);
  // Only the first reading after a command may still show the one before.
  const bool late = std::abs(actual - std::exchange(previous_command_, NAN)) <= tolerance_;
  actual_ = actual;
  if (differs_ && HasComeCloser()) {
    stuck_s_ = 0;
  } else if (differs_ && differed && !late) {
    stuck_s_ += elapsed_s;
    return;
  } else if (!differs_) {
    // Not to 0 at once: commands that sweep past a stuck actuator agree with it for a moment.
    stuck_s_ = std::max(0.0, stuck_s_ - elapsed_s);
  }
  mark_ = actual;
}

bool ActuatorWatch::HasComeCloser() const noexcept {
  if (actual_ > mark_ + least_move_)
    return actual_ <= std::max(newer_.high, older_.high) + tolerance_;
  return actual_ < mark_ - least_move_ && actual_ >= std::min(newer_.low, older_.low) - tolerance_;
}

}  // namespace flyball
