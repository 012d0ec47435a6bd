// Neural H2 control on a twin, with a learned input gain; kernels/neural_h2.h has its equations.
#pragma once

#include <cstdint>

#include "control/learning/design/policies.h"
#include "control/learning/h2/feedback.h"
#include "control/learning/model/twin_model.h"

namespace flyball {

struct PracticalSettings {
  int units = 10;         // Of the network that corrects each input.
  double adaptation = 1;  // How far and fast its weights are expected to change; 0 fixes them.
  CriticSettings critic;
};

PracticalSettings ReadPracticalSettings(Options& options, const Rig& rig);

// Refused if the inputs cannot stabilise the twin, or there are too many weights.
Outcome<Policy> PracticalForm(const Rig& rig, const TwinModel& model,
                              const PracticalSettings& settings, const Tuning& tuning,
                              std::uint64_t seed);

}  // namespace flyball
