#pragma once

#include <span>
#include <vector>

#include "control/runtime/controller.h"
#include "control/runtime/policy.h"

namespace flyball {

// The value near which an angle is unwrapped, in recordings and in policies alike: the middle of
// its track's range, or of its own.
double AngleCentre(const Output& output, int index, std::span<const Track> tracks);

// The tables of kernels/signals.h. They take the policy's signature, tracks, preview and lean.
std::vector<Table> SignalTables(const Policy& policy);

// Runs kernels/signals.h around a controller's step. Real-time after construction.
class SignalLayer {
 public:
  explicit SignalLayer(const Policy& policy);
  SignalLayer(const SignalLayer&) = delete;

  void Reset() noexcept;
  // The sample as a kernel should see it. It is good until the next call.
  fb_sample Before(const Observation& observation) noexcept;
  void After(std::span<double> command) noexcept;

  bool started() const noexcept { return started_; }

 private:
  const std::vector<Table> tables_;
  const std::vector<fb_table> views_;
  std::vector<double> state_;
  bool started_ = false;
};

}  // namespace flyball
