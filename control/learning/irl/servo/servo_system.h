#pragma once

#include "control/learning/irl/iteration/plant.h"
#include "control/learning/irl/iteration/system.h"
#include "control/learning/irl/servo/reference_shape.h"

namespace flyball {

// The ordinary task on the twin. What is chosen, bounded by tanh and penalised is the inputs' move.
//
// The state is [x, u, r, slope, curvature], where u includes any load and r any sensor bias. Z is
// that of kernels/esn_servo.h. Its first parts, the error, are all that a linear twin needs; the
// reservoirs see the rest, and multiply the error's monomials.
class ServoSystem final : public AugmentedSystem {
 public:
  // `recorded` holds rows of [x, u]. The rig and the model must outlive this object.
  ServoSystem(const Rig& rig, const TwinModel& model, Matrix recorded, const ReferenceShape& shape,
              double move_weight);

  // The actor is shown errors of at most this share of their ranges. It knows nothing of the
  // inputs' limits, so a lower one can stop it from building up speed that they cannot brake.
  static constexpr double kNoErrorLimit = 1e6;
  void set_error_limit(double share) { error_limit_ = share; }

  int error_size() const { return n_ + 3 * t_; }
  double CountUnknowns(const IrlSettings& settings) const;  // Of the regression, roughly.
  // The law as a policy ν = gain·[Z; 1].
  Matrix Gain(const TrackingLaw& law) const;

  const InputLaws& laws() const override { return laws_; }
  Matrix Trials(int count, Random& random) const override;
  int horizon() const override;
  Vector Probing() const override;
  Matrix Advance(const Matrix& states, const Matrix& moves) const override;
  Matrix Observe(const Matrix& states) const override;
  Vector Cost(const MatrixView& Z) const override;
  Matrix Deviations(const MatrixView& Z) const override { return Z.leftCols(error_size()); }
  double smallest_deviation() const override { return 0.02; }
  Vector Allowed(const Matrix& states) const override;
  Vector Regular(const Matrix& states) const override;
  Approximation Approximate(const Matrix& Z, const Matrix& gains, const IrlSettings& settings,
                            Random& random) const override;

 private:
  Matrix Tracked(const MatrixView& x) const;
  // How many of the error's monomials of `degree`, 2 for the critic or 1 for the actor, each unit
  // multiplies: all, unless the rig or the reservoir is large.
  int GatesPerUnit(int degree, int units) const;

  const Rig& rig_;
  const TwinModel& model_;
  const PlantModel plant_;
  const Matrix recorded_;
  const ReferenceShape shape_;
  const int n_, m_, t_;
  Matrix resting_;  // Rows of [x, u] across the task's range.
  double error_limit_ = kNoErrorLimit;
  InputLaws laws_;
  Vector weights_;  // Of the squared errors.
};

}  // namespace flyball
