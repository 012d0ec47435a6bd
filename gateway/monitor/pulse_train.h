#pragma once

#include <cmath>

#include "control/rig/rig.h"
#include "gateway/monitor/pulse_plan.h"

namespace flyball {

// Drives an input through the rounds of a test. A round is a pulse, the way back, and the wait for
// the response, during which the controller has the input. Each pulse has twice the area of the
// one before, and goes the other way if there is room, since an actuator may be dead on one side.
class PulseTrain {
 public:
  // What a round found.
  struct Result {
    double gain = NAN;
    double doubt = 0;   // Its standard deviation.
    bool flat = false;  // The reading showed nothing but noise.
  };

  // The first pulse is `pulse`, towards its `sign` where there is room. `input` outlives the test.
  PulseTrain(const Input& input, double period_s, int delay, Pulse pulse) noexcept;

  // Returns what to apply in place of `command`. While the output is in trouble (`yield`), the
  // controller keeps the input.
  double Drive(double command, double applied, double reading, bool yield) noexcept;
  void NextRound(Result result) noexcept;

  const Pulse& pulse() const noexcept { return pulse_; }
  int round() const noexcept { return round_; }
  int round_length() const noexcept { return 3 * pulse_.width + delay_; }
  bool round_over() const noexcept { return age_ == round_length(); }
  // Whether the actuator made at least half of this round's pulse.
  bool delivered() const noexcept { return 2 * area_ >= pulse_.width * pulse_.height; }
  // How far the reading has moved in this round.
  double response() const noexcept { return highest_ - lowest_; }
  const Result& previous() const noexcept { return previous_; }

 private:
  void WidenForRate() noexcept;

  const Input* input_;
  double period_s_;
  int delay_;
  Pulse pulse_;
  int round_ = 0;
  Result previous_;
  int age_ = 0;
  double level_ = 0;   // The input before the pulse,
  double target_ = 0;  // and during it. NaN once the controller has the input again.
  double area_ = 0;
  double lowest_ = 0, highest_ = 0;
};

}  // namespace flyball
