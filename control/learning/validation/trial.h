// One closed-loop run of a controller on a twin that stands in for the rig. Commands are limited
// and rounded, and readings trip, as in the gateway.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "control/learning/model/twin_model.h"
#include "control/runtime/controller.h"

namespace flyball {

// How the stand-in differs from its twin.
struct Mismatch {
  double gain = 1;   // Multiplies the inputs' departure from where they started.
  double delay = 0;  // In samples, added to the twin's.
};

struct Scenario {
  Vector x;  // The twin's state at the start, and its input before it.
  Vector u;
  Matrix references;       // Tracks by samples, in engineering units.
  bool announced = false;  // Whether the controller's preview shows what is coming.
  Vector load;             // Added to the inputs, in spans; may be empty.
  int load_from = 0;
  std::optional<std::uint64_t> noise_seed;  // No seed, no noise.
  Mismatch mismatch;
  // If set, it is shown each step of the controller.
  std::function<void(int sample, const Observation&, const Vector& command)> watch;
};

// Column k holds input k and what follows from it. A run ends where a reading leaves its limits.
struct Trace {
  Matrix inputs;               // As shares of their ranges.
  Matrix outputs;              // Without sensor noise, in engineering units.
  Matrix errors;               // Of the tracked outputs, as shares of their ranges.
  Vector costs;                // The task's.
  std::optional<int> escaped;  // The output that left its limits.

  // The mean from sample `from` on; infinite after an escape.
  double Cost(int from = 0) const;
};

Trace RunTrial(Controller& controller, const Rig& rig, const TwinModel& model,
               const Scenario& scenario);

}  // namespace flyball
