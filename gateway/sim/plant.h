#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "control/rig/expression.h"
#include "control/rig/random.h"
#include "control/rig/rig_file.h"

namespace flyball {

// The physics of a [simulation] table, in simulated time.
class Plant {
 public:
  // `file` has a simulation, and outlives the plant.
  Plant(const RigFile& file, std::uint64_t seed);

  double time() const { return variables_[0]; }
  // Takes effect after the actuator's delay.
  void Command(int input, double value);
  void AdvanceTo(double time);
  // Back to the initial state and inputs, at `time`.
  void Restart(double time);
  // The sensors' readings, whose noise is drawn once for each instant. A slow sensor repeats its
  // last, and an angle wraps about the middle of its limits.
  std::span<const double> Measure();

 private:
  struct Actuator {
    Expression load;
    double acting = 0;
    std::deque<std::pair<double, double>> pending;  // Times and values.
  };

  void SetVariables(double time, std::span<const double> state);
  void Step(double duration);

  double Sense(int output);

  const SimulationSpec& spec_;
  const std::vector<Output>& outputs_;
  const double step_s_;
  Random process_noise_, sensor_noise_;
  std::vector<Actuator> actuators_;
  std::vector<Expression> terms_, rates_, sensors_;
  std::vector<double> variables_, state_, readings_;
  std::vector<double> due_;  // When each sensor next reads.
  bool measured_ = false;    // At this instant.
};

}  // namespace flyball
