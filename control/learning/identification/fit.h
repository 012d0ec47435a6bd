// Fits a model's weights to a dataset, and scores the result.
#pragma once

#include <limits>

#include "control/learning/context.h"
#include "control/learning/identification/dataset.h"
#include "control/learning/identification/gain.h"
#include "control/learning/identification/model.h"

namespace flyball {

struct Candidate {
  // Another model, to be fitted in the same way.
  Candidate Changed(Model other) const {
    return {.model = std::move(other),
            .freedom = freedom,
            .history = history,
            .disturbance = disturbance};
  }

  Model model;
  Freedom freedom;
  // The score to beat. A fit that clearly cannot gives up early.
  double rival = std::numeric_limits<double>::infinity();

  // Twice the negative log-likelihood plus charges for the structure and for each
  // weight that the data had to settle. Lower is better; infinite if the predictor diverges.
  double score = std::numeric_limits<double>::infinity();
  Vector noise;  // The deviation of each output's error.
  // For each unit, the advance layer's first: roughly how much the misfit would rise without it.
  Vector usefulness;
  // The geometric mean of the errors' deviations before each step, its forebears' steps included.
  std::vector<double> history;

  Disturbance disturbance;  // With Gain::kKalman.
  double damping = 1e-4;
  bool converged = false;
  double work = 0;  // That the last fit took: about nanoseconds, but the same on every machine.
};

struct Criterion {
  Dataset data;
  // How many independent observations a sample is worth; below 1 when errors are correlated.
  double worth = 1;
  // What the score charges for each weight that the data had to settle.
  double weight_price = 5;
  // The share by which a state must lower the errors' variance, however much data there is.
  double state_price = 0;
};

// Lowers Σ worth·weight·huber(error / noise) plus a heavy-tailed penalty on the weights, by at most
// `iterations` Levenberg–Marquardt steps. The noise is estimated along the way.
Candidate Fit(Candidate candidate, const Criterion& criterion, int iterations,
              const Context& context);

// Fits the best model again, to data that is weighted otherwise. A large one takes fewer, bolder
// steps than `iterations`.
Model Refit(const Candidate& best, const Criterion& criterion, int iterations,
            const Context& context);

// The work of one of Fit's iterations.
double IterationWork(const Candidate& candidate, int samples);

}  // namespace flyball
