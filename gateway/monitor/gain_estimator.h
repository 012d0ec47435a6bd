#pragma once

#include <optional>
#include <span>
#include <vector>

#include "control/runtime/controller.h"
#include "control/runtime/kernels/observer.h"
#include "gateway/monitor/pulse_plan.h"

namespace flyball {

// The observer of kernels/observer.h with a load d that may change quickly, and one more state: the
// share g of the twin's response to the inputs' moves from u₀ that one output really shows.
//
//   x⁺ = f(x, u₀ + d) + g (f(x, u + d) − f(x, u₀ + d))
//
// A load moves d and leaves g at 1. A sensor that has come off has g = 0, and a swapped sign −1.
class GainEstimator {
 public:
  GainEstimator(const Rig& rig, const Twin& twin, const PulsePlan& plan);
  GainEstimator(const GainEstimator&) = delete;

  void Step(const Observation& observation) noexcept;
  // Forgets the past, takes u₀ to be the inputs that now act, and listens only to `output` and to
  // the measured disturbances.
  void Begin(int output, std::span<const double> measured) noexcept;
  // Forgets what it has learned of g alone.
  void Renew() noexcept;
  // Listens to every output again, with g = 1.
  void End() noexcept;

  double gain() const noexcept { return 1 + *observer_.extra; }
  double gain_deviation() const noexcept;
  const fb_observer& observer() const noexcept { return observer_; }

 private:
  const std::vector<Output> outputs_;
  std::vector<Table> tables_;
  const std::vector<fb_table> views_;
  const std::vector<double> sensor_variance_;
  std::vector<double> memory_;
  const fb_observer observer_;
  std::vector<double> u0_, u_, held_, moved_;
  double misfit_ = 0;  // The squared innovations, over the sensor's variance,
  int steps_ = 0;      // since g was last forgotten.
  bool first_ = true;
  std::optional<int> output_;  // The one that is listened to.
};

}  // namespace flyball
