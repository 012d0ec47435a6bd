#pragma once

#include "control/learning/context.h"
#include "control/learning/identification/predictor.h"

namespace flyball {

// Makes K the Kalman gain for disturbances that mostly enter with the inputs, and moves their
// `level` (log₄ of their variance over the noise's) up or down for as long as the errors shrink.
// With `keep`, the present K stays unless it is beaten. `run` is the model's, before and after.
// Returns how many runs it made.
int TuneGain(const Dataset& data, bool keep, const Context& context, int& level, Model& model,
             Trajectory& run);

}  // namespace flyball
