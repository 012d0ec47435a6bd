// Simulated rigs of many kinds, most of them at rest under their safe values.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "control/rig/recording.h"
#include "control/rig/rig.h"
#include "control/runtime/excitation/excitation.h"

namespace flyball {

struct TestPlant {
  using Vector = std::vector<double>;

  Rig rig;
  Vector start;
  std::function<void(const double* x, const double* u, double* rate)> rates;
  std::function<void(const double* x, double* y)> sense;  // By default, the first states.
  double noise = 0;
  int delay = 0;
};

std::vector<TestPlant> Plants();

// A stable, integrating or resonant rig with one input, of random gain, sign, speed, delay and
// noise.
TestPlant RandomPlant(std::uint64_t seed);

// Ends early if an output leaves its limits.
Recording Record(const TestPlant& plant, ExcitationOptions options, int samples);

}  // namespace flyball
