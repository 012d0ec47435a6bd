// Runs a model along a dataset, and differentiates its errors.
#pragma once

#include <vector>

#include "control/learning/context.h"
#include "control/learning/identification/dataset.h"
#include "control/learning/identification/model.h"

namespace flyball {

// A column for each of the dataset's.
struct Trajectory {
  Matrix states;
  Matrix errors;  // Reading less prediction; zero where the reading says nothing.
};

Trajectory Predict(const Model& model, const Dataset& data,
                   const Context& context = {.threads = 1});

// The errors with those of a diverging run, NaN included, cut to a large finite size.
Matrix Bounded(const Matrix& errors);

// The Gauss–Newton equations of Σ weight·huber(error / noise), over the model's weights and each
// piece's first state.
struct NormalEquations {
  Matrix curvature;  // JᵀJ for the weights.
  Vector descent;    // Jᵀe.
  // The same for a piece's first state, whose rows of JᵀJ run over the weights and then itself.
  struct Start {
    Matrix curvature;
    Vector descent;
  };
  std::vector<Start> starts;
};

// The descent is exact. JᵀJ, which costs most, is estimated from `share` of the samples.
NormalEquations Linearise(const Model& model, const Dataset& data, const Vector& noise,
                          double share, const Context& context);

}  // namespace flyball
