#pragma once

#include "absl/status/statusor.h"
#include "control/learning/irl/iteration/experience.h"
#include "control/learning/irl/iteration/plant.h"
#include "control/learning/irl/iteration/system.h"

namespace flyball {

// The augmented system (7) and the cost (10) of Liu et al., over samples of length T:
//
//   q = T (η ω_M² + eᵀQe),   β = exp(−γT),   e = y − r.
//
// Its state is [x, r], of which the paper's Z = [e, r] is a linear function when y = x.
class TrackingSystem final : public AugmentedSystem {
 public:
  // `recorded` holds rows of [x, u] that the plant is known to reach. x is `delay` samples ahead of
  // r. With `extrapolates`, the plant is trusted beyond them.
  static absl::StatusOr<TrackingSystem> Create(const Rig& rig, PlantModel plant,
                                               const Matrix& recorded, int delay,
                                               bool extrapolates);

  int plant_states() const { return x_.cols(); }

  // States of the plant, with references from all of the task's range.
  Matrix Starts(int count, Random& random) const;

  // The logs as episodes, each paired with a reference of its own. The plant is not used.
  std::vector<Episodes> Pair(std::span<const Segment> segments, const StateLayout& layout,
                             Random& random) const;

  // Small, single steps of the plant around the recorded state that is nearest the middle
  // reference.
  std::vector<Episodes> ProbeLocally(Random& random) const;

  const InputLaws& laws() const override { return laws_; }
  Matrix Trials(int count, Random& random) const override;
  int horizon() const override { return 1000; }
  Vector Probing() const override { return probing_; }
  Matrix Advance(const Matrix& states, const Matrix& u) const override;
  Matrix Observe(const Matrix& states) const override { return states; }
  Vector Cost(const MatrixView& Z) const override;
  Matrix Deviations(const MatrixView& Z) const override;
  double smallest_deviation() const override { return 0.2; }
  Vector Allowed(const Matrix& states) const override;
  Approximation Approximate(const Matrix& Z, const Matrix& gains, const IrlSettings& settings,
                            Random& random) const override;

  Vector DisturbanceBound(const MatrixView& Z) const;  // ω_M

 private:
  TrackingSystem() = default;

  Matrix NextReference(const MatrixView& r) const;
  Matrix Error(const MatrixView& Z) const;
  Matrix Confined(const Matrix& start) const;
  bool RestsAtZero() const;
  Matrix InRange(int count, Random& random) const;
  Matrix References(const Matrix& y, Random& random) const;

  PlantModel plant_, generator_;
  Formulas omega_max_;
  InputLaws laws_;
  Matrix Q_;  // Times the period, like eta_ and the laws' r.
  double eta_ = 0, beta_ = 1;
  int delay_ = 0;
  bool extrapolates_ = false;
  Vector low_, high_;  // The references' range.
  Vector anchor_;      // Zero if that is in the range, or else its middle.
  Vector mean_input_, probing_;
  Matrix x_;               // Recorded.
  Matrix output_;          // y ≈ output_·[x; 1].
  Vector centre_, reach_;  // Of the allowed x.
};

}  // namespace flyball
