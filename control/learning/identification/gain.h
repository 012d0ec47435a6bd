#pragma once

#include "control/learning/context.h"
#include "control/learning/identification/predictor.h"

namespace flyball {

// Log₄ of the variances of what moves a model at random, relative to the noise's.
struct Disturbance {
  int states = 0;  // It mostly enters with the inputs.
  int loads = 0;
};

// Makes K the Kalman gain for this disturbance, and moves each of its levels up or down for as long
// as the errors shrink. With `keep`, the present K stays unless it is beaten. `run` is the model's,
// before and after. Returns how many runs it made.
int TuneGain(const Dataset& data, bool keep, const Context& context, Disturbance& disturbance,
             Model& model, Trajectory& run);

}  // namespace flyball
