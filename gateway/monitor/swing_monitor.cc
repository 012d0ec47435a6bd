#include "gateway/monitor/swing_monitor.h"

#include <algorithm>

namespace flyball {
namespace {

constexpr double kInputSwing = 0.7;   // Of the input's range.
constexpr double kOutputSwing = 0.1;  // Of the task's range.
constexpr int kSwings = 6;            // A step of the reference or the load takes three at most.

}  // namespace

void SwingMonitor::Extent::Add(double value) noexcept {
  low = std::min(low, value);
  high = std::max(high, value);
  rise = std::max(rise, value - low);
  fall = std::max(fall, high - value);
}

SwingMonitor::SwingMonitor(const Rig& rig, int input)
    : index_(input),
      input_(rig.inputs[input]),
      tracks_(rig.task.tracks),
      motions_(tracks_.size()),
      allowed_swings_(kSwings) {}

std::optional<int> SwingMonitor::testing() const noexcept {
  if (!test_) return std::nullopt;
  return tracks_[test_->track].output;
}

std::optional<Finding> SwingMonitor::Step(const Observation& observation,
                                          std::span<double> command) noexcept {
  for (int t = 0; t < tracks_.size(); ++t) {
    const double reading = observation.measured[tracks_[t].output];
    motions_[t].reading.Add(reading);
    motions_[t].reference.Add(observation.reference[t]);
    motions_[t].error += std::abs(reading - observation.reference[t]);
  }
  if (!test_) {
    const double u = observation.applied[index_];
    graded_ |= !AtLimit(input_, u);
    extent_.Add(u);
    ++samples_;
    ++swinging_for_;
    input_sum_ += u;
    CountSwing();
    return std::nullopt;
  }

  command[index_] = test_->input;
  // The first cycle lets the controller's last swings pass.
  if (++test_->age == test_->cycle) StartSwing();
  if (test_->age < 2.5 * test_->cycle) return std::nullopt;
  const Extent& reading = motions_[test_->track].reading;
  if (std::min(reading.rise, reading.fall) < 0.6 * test_->width)
    return Finding{Finding::kOscillation, *testing()};
  allowed_swings_ *= 4;
  test_.reset();
  return std::nullopt;
}

void SwingMonitor::CountSwing() noexcept {
  const double far = kInputSwing * input_.span();
  const int direction = direction_ <= 0 && extent_.rise > far   ? 1
                        : direction_ >= 0 && extent_.fall > far ? -1
                                                                : 0;
  if (direction == 0) return;
  direction_ = direction;
  const std::optional<int> track = graded_ ? SwingingTrack() : std::nullopt;
  if (track && ++swings_ == allowed_swings_) {
    test_ = {.track = *track,
             .width = motions_[*track].reading.width(),
             .input = input_sum_ / swinging_for_,
             .cycle = 2 * swinging_for_ / swings_};
  }
  if (!track || test_) input_sum_ = swinging_for_ = swings_ = 0;
  StartSwing();
}

std::optional<int> SwingMonitor::SwingingTrack() const noexcept {
  std::optional<int> swinging;
  for (int t = 0; t < tracks_.size(); ++t) {
    const double width = motions_[t].reading.width(), least = kOutputSwing * tracks_[t].span();
    if (motions_[t].reference.width() > std::max(width, least) / 2) return std::nullopt;
    // After a load's step the error dies away, but in an oscillation it is large most of the time.
    if (width > least && motions_[t].error / samples_ > width / 4) swinging = t;
  }
  return swinging;
}

void SwingMonitor::StartSwing() noexcept {
  samples_ = 0;
  extent_ = {};
  std::ranges::fill(motions_, Motion{});
}

}  // namespace flyball
