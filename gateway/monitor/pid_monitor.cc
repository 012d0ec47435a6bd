#include "gateway/monitor/pid_monitor.h"

#include <algorithm>

namespace flyball {
namespace {

constexpr double kFar = 0.15;             // Of the input's range.
constexpr double kLeastPatience = 10;     // Samples.
constexpr double kUnknownPatience = 200;  // For a loop with no integral time.

const Track* FindTrack(const Rig& rig, int output) {
  const auto track = std::ranges::find(rig.task.tracks, output, &Track::output);
  return track == rig.task.tracks.end() ? nullptr : &*track;
}

}  // namespace

PidMonitor::PidMonitor(const Rig& rig, const PidLoop& loop)
    : loop_(loop), input_(rig.inputs[loop.input]), trend_(rig.outputs[loop.output].span() / 3) {
  if (const Track* track = FindTrack(rig, loop.output)) {
    track_ = track - rig.task.tracks.data();
    trend_ = Trend(track->span());
  }
  patience_ = loop.ki == 0 ? kUnknownPatience
                           : std::max(kLeastPatience, std::abs(loop.kp / loop.ki) / rig.period_s);
}

std::optional<int> PidMonitor::testing() const noexcept {
  if (!test_) return std::nullopt;
  return loop_.output;
}

std::optional<Finding> PidMonitor::Step(const Observation& observation,
                                        std::span<double> command) noexcept {
  const double reading = observation.measured[loop_.output], u = observation.applied[loop_.input];
  trend_.Add(reading, patience_ / 4);
  if (std::isnan(first_reading_)) {
    first_reading_ = last_reading_ = worst_ = reading;
    home_ = u;
  }
  const double error =
      loop_.setpoint.value_or(track_ < 0 ? first_reading_ : observation.reference[track_]) -
      reading;

  if (!test_) {
    NoteProgress(error, u);
    if (CameLoose(u)) return Finding{Finding::kNoResponse, loop_.output};
    const bool in_vain =
        std::abs(u - home_) > kFar * input_.span() && effort_ > excuse_ * patience_ / 2;
    if (in_vain || trend_.noise().frozen()) BeginTest(u);
  } else if (test_->fall ? trend_.fell() : trend_.rose()) {
    patience_ = std::max<double>(patience_, test_->age);
    excuse_ *= 4;
    failed_ = false;
    test_.reset();
  } else if (++test_->age > test_->allowed) {
    // A load that changes can hide the response once, but it does not hold a reading still.
    const bool still = std::abs(trend_.level() - test_->level) < trend_.significant();
    if (std::exchange(failed_, true) || still) {
      const bool reversed = test_->fall ? trend_.rose() : trend_.fell();
      return Finding{reversed ? Finding::kReversedResponse : Finding::kNoResponse, loop_.output};
    }
    test_.reset();
  }
  const double step = std::abs(reading - std::exchange(last_reading_, reading));
  stride_ = std::max(stride_, std::min(step, leap_));
  leap_ = std::max(leap_, step);
  if (test_) {  // Gradually, so that a sound loop is let off early.
    const double share = std::min(1.0, 0.25 + test_->age / patience_);
    command[loop_.input] = std::lerp(test_->from, test_->target, share);
  }
  return std::nullopt;
}

void PidMonitor::NoteProgress(double error, double u) noexcept {
  const bool on_setpoint =
      error * std::exchange(last_error_, error) < 0 || std::abs(error) < trend_.significant() / 4;
  if (on_setpoint) {
    home_ = u;
    excuse_ = 1;
    leap_ = stride_ = 0;
    failed_ = false;
  }
  const double gained = (trend_.level() - worst_) * std::copysign(1, error);
  effort_ += std::abs(u - home_) / input_.span();
  ++stalled_for_;
  if (on_setpoint || gained > trend_.significant()) effort_ = stalled_for_ = 0;
  if (stalled_for_ == 0 || gained < 0) worst_ = trend_.level();
}

// A sensor that is half off still responds. What gives it away is that its reading leapt far faster
// than the rig can move, and that the input's whole range has not brought it back.
bool PidMonitor::CameLoose(double u) const noexcept {
  return AtLimit(input_, u) && stalled_for_ > patience_ / 2 &&
         leap_ > std::max(0.2 * trend_.range(), 10 * stride_);
}

// The input goes back to where the loop last worked or, if it is still there, to its safe value.
void PidMonitor::BeginTest(double u) noexcept {
  const auto distance = [&](double target) { return std::abs(u - target) / input_.span(); };
  const double target = distance(home_) > kFar ? home_ : *input_.safe;
  if (distance(target) <= kFar / 2) return;
  // A loop that took long to push this far may have as long a delay.
  const double pushed_for = effort_ / excuse_ / std::max(kFar, distance(home_));
  test_ = {.from = u,
           .target = target,
           .level = trend_.level(),
           .fall = (target < u) == (loop_.kp + loop_.ki > 0),
           .allowed = std::max({2.5 * patience_, 3 * pushed_for, 4.0 * trend_.noise().interval()})};
  trend_.Mark(1.2);
  effort_ = 0;
}

}  // namespace flyball
