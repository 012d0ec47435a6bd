#pragma once

#include "control/learning/identification/model.h"

namespace flyball {

// A Cauchy prior on each of a standardised model's weights. It holds back those that the data
// hardly needs, yet lets a unit grow as sharp as friction demands.
class Prior {
 public:
  // `states` is the model's run along the data.
  Prior(const Model& model, const Matrix& states);

  // Twice the negative logarithm.
  double Cost(const Vector& weights) const;
  // Of the parabola that touches the cost from above at these weights.
  Vector Precision(const Vector& weights) const;
  Vector Descent(const Vector& weights) const;

  // Each weight's squared scale.
  const Eigen::ArrayXd& variance() const { return variance_; }

 private:
  Vector centre_;
  Eigen::ArrayXd variance_;
};

}  // namespace flyball
