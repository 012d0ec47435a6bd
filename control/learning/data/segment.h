#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "control/learning/data/faults.h"
#include "control/learning/numerics/linear_algebra.h"
#include "control/rig/recording.h"
#include "control/rig/rig.h"

namespace flyball {

// An unbroken stretch of samples at the rig's period, in engineering units. Column k holds the
// outputs measured at sample k and the inputs applied just after. Inputs are always known. An
// output is NaN wherever it has no fresh, believable reading, and an angle is unwrapped.
struct Segment {
  Matrix u;  // Inputs by samples.
  Matrix y;  // Outputs by samples.
};

// What was set aside of one output's readings.
struct Screened {
  int outside = 0;      // Readings beyond its limits.
  SensorFaults faults;  // Samples are counted through all the segments.
};

struct Screening {
  std::vector<Segment> segments;
  std::vector<Screened> outputs;
};

// Splits recordings where the inputs are unknown: at gaps of more than two samples, and where whole
// rows are frozen. Resamples recordings that are faster than the rig's period. InvalidArgument for
// a recording that is slower.
absl::StatusOr<Screening> Screen(const Rig& rig, std::span<const Recording> recordings);
absl::StatusOr<std::vector<Segment>> CutSegments(const Rig& rig,
                                                 std::span<const Recording> recordings);

// Whether a reading lies beyond the output's limits by more than noise would take it.
bool IsOutside(const Output& output, double reading);

// The time between a recording's rows, leaving out gaps; 0 if it has fewer than two.
double SamplePeriod(const Recording& recording);

int CountSamples(std::span<const Segment> segments);

// One of the inputs (&Segment::u) or outputs (&Segment::y), through all the segments.
Vector JoinSignal(std::span<const Segment> segments, Matrix Segment::*kind, int index);

}  // namespace flyball
