#pragma once

#include <span>

#include "control/rig/rig.h"
#include "control/runtime/signal_layer.h"

namespace flyball {

// Lets a controller that is no policy drive stepped inputs: it turns smooth commands into levels
// with the same mean, as a policy's are. Real-time after construction.
class Modulator {
 public:
  explicit Modulator(const Rig& rig)
      : layer_(Policy{.signature = {.period_s = rig.period_s, .inputs = rig.inputs}}) {}

  void Reset() noexcept { layer_.Reset(); }
  // Call it once in each sample, with the inputs applied in the previous one.
  void Step(std::span<const double> applied, std::span<double> command) noexcept {
    layer_.Before({.applied = applied});
    layer_.After(command);
  }

 private:
  SignalLayer layer_;
};

}  // namespace flyball
