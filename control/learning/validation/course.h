#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "control/learning/validation/trial.h"

namespace flyball {

// The trials that a controller must pass on one twin. Setpoints are ones that this twin can hold,
// and each is held for `hold` samples. Refers to the rig and the twin, which must outlive it.
class Course {
 public:
  // The tour's holds: a rise, a fall across the range, a rise with the tracks apart, a load, and a
  // return to the middle.
  static constexpr int kTourHolds = 5;

  Course(const Rig& rig, const Twin& twin, std::uint64_t seed);

  const Rig& rig() const { return rig_; }
  const TwinModel& model() const { return model_; }

  Scenario Tour(int hold) const;
  // A small step from the middle, and back.
  Scenario Nudge(int hold, Mismatch mismatch = {}) const;
  // A smooth, announced reference under a load. Its first hold is for settling.
  Scenario Path(int hold) const;

  Trace Run(Controller& controller, const Scenario& scenario) const {
    return RunTrial(controller, rig_, model_, scenario);
  }

  // The logarithm of a mean of the costs on the tour and on the path, for comparing controllers.
  double Score(Controller& controller, int hold) const;

  // The shortest hold in which the controller completes the tour, or the longest that is tried.
  int FindHold(Controller& controller) const;

  // What went wrong, such as "level leaves its limits", or nothing. A slow controller gets a second
  // try with longer holds.
  std::optional<std::string> TourFault(Controller& controller, int hold) const;
  std::optional<std::string> NudgeFault(Controller& controller, int hold, Mismatch mismatch) const;

 private:
  Vector Tracked(const Linearisation& point) const;
  Scenario Steps(const std::vector<Vector>& setpoints, int hold) const;
  Scenario Release(int hold, Mismatch mismatch) const;
  std::optional<std::string> Fault(const Trace& trace, int hold, double tolerance) const;
  template <typename MakeScenario>
  std::optional<std::string> Attempt(Controller& controller, int hold, MakeScenario make) const;

  const Rig& rig_;
  TwinModel model_;
  std::uint64_t seed_;
  Linearisation middle_;
  Vector high_, low_, apart_, near_;
};

}  // namespace flyball
