// Finds the readings of one sensor that are not to be believed.
#pragma once

#include <vector>

#include "control/learning/numerics/linear_algebra.h"

namespace flyball {

// The samples that were set aside.
struct SensorFaults {
  std::vector<int> stuck;  // They repeat the last reading while the signal moved on.
  std::vector<int> wild;   // They lie far from their neighbours.
};

// Turns faulty samples into NaN. Samples may be NaN already.
SensorFaults RemoveFaults(Vector& samples);

// Whether the readings jump from one end of their range to the other, as an angle's do at its seam.
bool SeemsToWrap(const Vector& readings);

// If the readings change only every so many samples, that number; otherwise 1.
int SamplesBetweenChanges(const Vector& samples);

}  // namespace flyball
