#pragma once

#include <span>
#include <vector>

#include "control/rig/rig.h"
#include "control/runtime/controller.h"
#include "control/runtime/modulator.h"

namespace flyball {

// The hand-tuned loops of a rig file, as its stabiliser or its fallback. Loops that share an input
// add up, and an input with no loop gets its safe value.
//
// A loop's setpoint is the one in the rig file. Failing that, it is the reference, if the
// observation has references and the task tracks the loop's output, or else the first reading.
// A loop whose reading is missing holds its share of the command, and integrates nothing. A slow
// sensor's reading counts until its next is due. Stepped inputs are modulated.
class Pid final : public Controller {
 public:
  Pid(const Rig& rig, std::span<const PidLoop> loops);

  void Reset() noexcept override { first_ = true; }
  void Step(const Observation& observation, std::span<double> command) noexcept override;

  // Replaces a loop's setpoint from now on.
  void MoveSetpoint(int loop, double value) noexcept { loops_[loop].tuning.setpoint = value; }

 private:
  struct Loop {
    PidLoop tuning;
    Output sensor;
    int track = -1;
    double first_reading = 0;
    double last_reading = 0;
    double age_s = 0;  // Of the last reading, or 0 before the first.
    double error = 0;
    double push = 0;  // The proportional and derivative terms.
  };

  void TakeOver(const Observation& observation) noexcept;
  void Follow(Loop& loop, const Observation& observation) noexcept;

  const double period_s_;
  const std::vector<Input> inputs_;
  std::vector<Loop> loops_;
  std::vector<double> integral_;  // Per input, with its bias.
  Modulator modulator_;
  bool first_ = true;
};

}  // namespace flyball
