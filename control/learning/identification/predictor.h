// Runs a model along a dataset.
#pragma once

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

// The errors with K at zero, bounded.
Matrix FreeRunErrors(Model model, const Dataset& data);

// The errors with those of a diverging run, NaN included, cut to a large finite size.
Matrix Bounded(const Matrix& errors);

}  // namespace flyball
