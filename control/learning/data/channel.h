// What one signal's samples say about its sensor.
#pragma once

#include <limits>

#include "control/learning/numerics/linear_algebra.h"

namespace flyball {

// The value below which `share` of them lie, judged by a few thousand; 0 if there are none.
double Quantile(const Vector& values, double share);
// Each value less the one before.
Vector Differences(const Vector& values);
// The samples that are not NaN.
Vector Readings(const Vector& samples);
// The standard deviation.
double Spread(const Vector& values);

// About how many samples it takes the values to become independent: Σ over all lags of Σvₖvₖ₊ₗ /
// Σvₖ².
double CorrelationSpan(const Vector& values);

struct ChannelFacts {
  double resolution = 0;  // The smallest step between two readings.
  double noise = 0;       // A standard deviation; too high for a signal that moves every sample.
  // The levels at which the sensor saturates.
  double clip_low = -std::numeric_limits<double>::infinity();
  double clip_high = std::numeric_limits<double>::infinity();
};

// Samples may be NaN.
ChannelFacts DescribeChannel(const Vector& samples);

}  // namespace flyball
