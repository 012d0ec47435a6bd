#pragma once

#include <span>

namespace flyball {

// What a controller knows at one sample, in engineering units and rig-file order.
struct Observation {
  std::span<const double> measured;  // The outputs now, with NaN for a missing reading.
  std::span<const double> applied;   // The inputs applied in the previous sample.
  // The tracked outputs' references for now and for each of the next preview() samples.
  std::span<const double> reference;
};

// Real-time: Reset and Step neither allocate, lock, log nor do I/O.
class Controller {
 public:
  virtual ~Controller() = default;

  // Makes the next Step start afresh from what it is shown.
  virtual void Reset() noexcept = 0;
  virtual void Step(const Observation& observation, std::span<double> command) noexcept = 0;
  virtual int preview() const noexcept { return 0; }
};

}  // namespace flyball
