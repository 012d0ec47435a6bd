#pragma once

#include <vector>

#include "control/rig/rig.h"
#include "control/runtime/twin.h"

namespace flyball {

// The first pulse of a test: the smallest on one input that a tracked output could not miss.
struct Pulse {
  int input = 0;
  int width = 0;      // In samples.
  double height = 0;  // As a share of the input's range.
  int sign = 1;       // Of the output's response to a rise in the input.
};

// What a monitor needs to know of a twin's dynamics, from its tangent in the middle of its range.
struct PulsePlan {
  // For each track, a pulse on each input that acts on it strongly. There may be none.
  std::vector<std::vector<Pulse>> pulses;
  // The samples that half of an input's range takes to carry the slowest track across its range, or
  // as far as it will go.
  int crossing = 1;
  double growth = 0;  // Of the least stable mode, in one sample.
};

PulsePlan PlanPulses(const Rig& rig, const Twin& twin);

// The response that a first pulse is to cause, in the output's unit.
double VisibleResponse(const Twin& twin, const Track& track);

// The standard deviation of an output's noise in the twin's recording, in the output's unit.
double NoiseOf(const Twin& twin, int output);

}  // namespace flyball
