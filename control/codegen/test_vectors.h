#pragma once

#include <vector>

#include "control/runtime/policy_controller.h"

namespace flyball {

// A run of a policy, sample by sample.
struct TestVectors {
  int samples = 0;
  std::vector<double> measured;
  std::vector<double> inputs;     // Those before the first sample, then each sample's commands.
  std::vector<double> reference;  // With the last sample's preview.
};

// Runs the policy on its twin, along a wave with a step in it. Without a twin, the outputs stay in
// the middle of their limits.
TestVectors RecordTestVectors(PolicyController& controller);

}  // namespace flyball
