#pragma once

#include <cmath>
#include <vector>

#include "gateway/monitor/monitor.h"

namespace flyball {

// Notices a loop that oscillates: an input keeps swinging across most of its range, and a tracked
// output swings with it although no reference asks for that. The input is then held still for two
// cycles. If the output swings on, a load is moving it; otherwise the controller was.
class SwingMonitor final : public Monitor {
 public:
  SwingMonitor(const Rig& rig, int input);

  std::optional<Finding> Step(const Observation& observation,
                              std::span<double> command) noexcept override;
  std::optional<int> testing() const noexcept override;

 private:
  // The values that a signal has had, and the farthest that it has risen and fallen.
  struct Extent {
    double low = INFINITY, high = -INFINITY;
    double rise = 0, fall = 0;

    void Add(double value) noexcept;
    double width() const noexcept { return high - low; }
  };

  struct Motion {
    Extent reading, reference;
    double error = 0;  // The sum of its size.
  };

  struct Test {
    int track = 0;
    double width = 0;  // Of the output's swing under control.
    double input = 0;
    long cycle = 0;  // In samples.
    long age = 0;
  };

  void CountSwing() noexcept;
  std::optional<int> SwingingTrack() const noexcept;
  void StartSwing() noexcept;

  const int index_;
  const Input input_;
  const std::vector<Track> tracks_;
  bool graded_ = false;  // An on/off input can do nothing but swing.
  // Since the last swing:
  int direction_ = 0;
  long samples_ = 0;
  Extent extent_;
  std::vector<Motion> motions_;  // One for each track.
  // Over the swings in a row with which an output swung:
  int swings_ = 0;
  long swinging_for_ = 0;
  double input_sum_ = 0;
  int allowed_swings_;
  std::optional<Test> test_;
};

}  // namespace flyball
