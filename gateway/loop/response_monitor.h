#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "control/rig/rig.h"
#include "control/runtime/controller.h"
#include "control/runtime/twin.h"

namespace flyball {

// Notices a sensor that has come off or stuck, though it still reads in range: an input is held at
// a limit, and a tracked output shows none of the response that the twin expects.
//
// A loaded rig also falls short of its twin, so the reading is not simply compared with it. From
// the moment a reading goes flat, the twin runs on under the actual inputs and under others, and
// the sensor is suspect only if the difference is large while
//
//   the inputs have since moved and the reading has not (a steady load cancels out of this), or
//   the reading is what it would be had the inputs been at their safe values all along.
class ResponseMonitor {
 public:
  ResponseMonitor(const Rig& rig, const Twin& twin, std::span<const Track> tracks);

  // Returns the output that fails to respond, if one does. Allocates nothing.
  std::optional<int> Step(const Observation& observation) noexcept;

 private:
  enum Scenario { kActual, kHeld, kPinnedOff, kScenarios };

  // One stretch of a flat reading.
  struct Watch {
    int track = 0;
    Track range;
    double flat = 0;         // How far the reading may stray from `reading`.
    double significant = 0;  // A response that could not be missed.
    double reading = NAN;
    int age = 0;
    int suspect_for = 0;
    std::vector<double> held;
    std::array<std::vector<double>, kScenarios> states;
  };

  void Settle(const Observation& observation) noexcept;
  void Filter(std::span<const double> measured) noexcept;
  void Follow(Watch& watch, const Observation& observation) noexcept;
  bool Suspect(const Watch& watch, const Observation& observation) noexcept;
  // Whether an input is at a limit that is not its safe value.
  bool Pinned(int input, double value) const noexcept;
  void Advance(std::vector<double>& state, std::span<const double> inputs) noexcept;
  double Sense(const std::vector<double>& state, int output) noexcept;
  std::span<double> Delayed() noexcept;

  const std::vector<Input> inputs_;
  const Twin twin_;
  const std::vector<fb_table> tables_;
  std::vector<Watch> watches_;
  std::vector<double> safe_;
  std::vector<double> resting_;  // The state had the inputs been safe all along.
  std::vector<double> state_, correction_, history_, xu_, u_, y_;
  long samples_ = 0;
  int pinned_for_ = 0;
};

}  // namespace flyball
