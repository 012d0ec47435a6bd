#pragma once

#include "control/learning/design/linear_quadratic.h"

namespace flyball {

// The ordinary task has no reference generator, so a preview is described by this one:
//
//   r⁺ = r + slope,   slope⁺ = fade·slope + curvature,   curvature⁺ = fade·curvature.
class ReferenceShape {
 public:
  // From a linear-quadratic law with a long preview, which shows how far ahead matters.
  explicit ReferenceShape(const TrackingLaw& law);

  double lead() const { return lead_; }  // In samples.
  double fade() const { return 1 - 1 / (10 * lead_); }

  // The increments of r, a row per sample, that follow from a unit slope and a unit curvature.
  Matrix Increments(int samples) const;

  // The table FB_SERVO_FIT of kernels/esn_servo.h, for the reference `delay` samples from now. It
  // is a weighted least-squares fit.
  Matrix Fit(int preview, int delay) const;

 private:
  int samples_;  // That the law looks ahead.
  double lead_;
};

}  // namespace flyball
