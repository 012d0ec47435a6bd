#include "control/learning/identification/prior.h"

#include <algorithm>

#include "control/learning/data/channel.h"

namespace flyball {

Prior::Prior(const Model& model, const Matrix& states) {
  Model centre = model, scale = model;
  centre.SetWeights(Vector::Zero(model.size()));
  centre.advance.L.leftCols(model.states()).setIdentity();
  // A state's weights are measured against how far it moves in a sample.
  for (int i = 0; i < model.states(); ++i) {
    const double step = std::max(Spread(Differences(states.row(i))), 1e-6);
    scale.advance.L.row(i).setConstant(5 * step);
    scale.advance.O.row(i).setConstant(step);
  }
  scale.sense.L.setConstant(5);
  scale.sense.O.setConstant(1);
  for (Layer* layer : {&scale.advance, &scale.sense}) {
    for (auto unit : layer->H.rowwise())
      unit << Vector::Constant(unit.size() - 1, 0.6).transpose(), 2.5;
  }
  scale.K.setConstant(1);
  scale.D.setConstant(0.3);
  centre_ = centre.Weights();
  variance_ = scale.Weights().array().square();
}

double Prior::Cost(const Vector& weights) const {
  return 2 * ((weights - centre_).array().square() / variance_).log1p().sum();
}

Vector Prior::Precision(const Vector& weights) const {
  return 2 / (variance_ + (weights - centre_).array().square());
}

Vector Prior::Descent(const Vector& weights) const {
  return Precision(weights).cwiseProduct(centre_ - weights);
}

}  // namespace flyball
