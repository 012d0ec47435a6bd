// Huber's loss, by which a fit weighs its errors.
#pragma once

#include "control/learning/identification/dataset.h"

namespace flyball {

// Errors of more than this many deviations count linearly.
inline constexpr double kOutlier = 3;

// Σ weight·huber(error / noise), where huber(a) is a² for small a.
double Misfit(const Matrix& errors, const Dataset& data, const Vector& noise);

// Per output, the deviation that makes the errors most likely.
Vector EstimateNoise(const Matrix& errors, const Dataset& data);

// The sum of the deviations' logarithms, each as often as its output is read.
double LogSpread(const Vector& noise, const Dataset& data);

}  // namespace flyball
