// Monitors notice a run that has gone wrong although every reading is in range.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "control/rig/rig.h"
#include "control/runtime/controller.h"
#include "control/runtime/excitation/excitation.h"
#include "control/runtime/twin.h"

namespace flyball {

struct Finding {
  enum Kind { kNoResponse, kReversedResponse, kOscillation };

  Kind kind = kNoResponse;
  int output = 0;
};

// A broken sensor and a heavy load can give the same readings, so a monitor that suspects an output
// tests it: it moves an input for a moment, and watches whether the output follows.
class Monitor {
 public:
  virtual ~Monitor() = default;

  // Sees each valid sample with the controller's command, which it rewrites during a test.
  // Real-time: it neither allocates, locks, logs nor does I/O.
  virtual std::optional<Finding> Step(const Observation& observation,
                                      std::span<double> command) noexcept = 0;
  // The output that is being tested.
  virtual std::optional<int> testing() const noexcept { return std::nullopt; }
};

// Whether an input's value is at either end of its range, or nearly.
inline bool AtLimit(const Input& input, double value) noexcept {
  return std::min(value - input.min, input.max - value) < 0.02 * input.span();
}

using Monitors = std::vector<std::unique_ptr<Monitor>>;

// In these, every input of `rig` has a safe value, and its task has the run's tracks.
Monitors WatchPolicy(const Rig& rig, const std::optional<Twin>& twin);
Monitors WatchPid(const Rig& rig, std::span<const PidLoop> loops);
Monitors WatchRecording(const Rig& rig, const ExcitationOptions& options);

}  // namespace flyball
