#pragma once

#include <vector>

#include "control/learning/context.h"
#include "control/learning/identification/dataset.h"
#include "control/learning/identification/model.h"
#include "control/learning/identification/predictor.h"

namespace flyball {

// The Gauss–Newton equations of Σ weight·huber(error / noise), over a model's free weights and each
// piece's first state.
struct NormalEquations {
  Matrix curvature;  // The lower triangle of JᵀJ for the weights.
  Vector descent;    // Jᵀe.
  // The same for a piece's first state, whose rows of JᵀJ run over the weights and then itself.
  struct Start {
    Matrix curvature;
    Vector descent;
  };
  std::vector<Start> starts;
};

// `run` is the model's. The descent is exact. JᵀJ, which costs most, is estimated from `share` of
// the samples.
NormalEquations Linearise(const Model& model, const std::vector<int>& free, const Dataset& data,
                          const Trajectory& run, const Vector& noise, double share,
                          const Context& context);

}  // namespace flyball
