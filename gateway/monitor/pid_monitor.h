#pragma once

#include <cmath>

#include "gateway/monitor/monitor.h"
#include "gateway/monitor/trend.h"

namespace flyball {

// Watches one hand-tuned loop, with no twin. The gains tell which way the output should respond,
// and the integral time how soon.
//
// If the loop pushes its input far and the error does not shrink, or the reading freezes, the input
// is taken back until the output responds. The run trips if it does not.
class PidMonitor final : public Monitor {
 public:
  PidMonitor(const Rig& rig, const PidLoop& loop);

  std::optional<Finding> Step(const Observation& observation,
                              std::span<double> command) noexcept override;
  std::optional<int> testing() const noexcept override;

 private:
  struct Test {
    double from = 0, target = 0;  // Of the input.
    double level = 0;             // Of the output, as the test began.
    bool fall = false;            // Whether it should fall, or rise.
    double allowed = 0;
    long age = 0;
  };

  void NoteProgress(double error, double u) noexcept;
  bool CameLoose(double u) const noexcept;
  void BeginTest(double u) noexcept;

  const PidLoop loop_;
  const Input input_;
  int track_ = -1;
  double patience_ = 0;  // Samples within which the output should respond.
  Trend trend_;
  double first_reading_ = NAN, last_reading_ = NAN, last_error_ = 0;
  double home_ = 0;    // The input when the output was last on its setpoint.
  double excuse_ = 1;  // Grows with each test that it has passed since, and makes the next rarer.
  // Since the error last shrank:
  double worst_ = 0;   // the level farthest from the setpoint,
  double effort_ = 0;  // and the sum of the input's distance from home, in ranges.
  long stalled_for_ = 0;
  // The reading's largest step since it was last on its setpoint, and the next largest.
  double leap_ = 0, stride_ = 0;
  bool failed_ = false;  // The last test.
  std::optional<Test> test_;
};

}  // namespace flyball
