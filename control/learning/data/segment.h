#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "control/learning/numerics/linear_algebra.h"
#include "control/rig/recording.h"
#include "control/rig/rig.h"

namespace flyball {

// An unbroken stretch of finite samples at the rig's period, in engineering units. Column k holds
// the outputs measured at sample k and the inputs applied just after.
struct Segment {
  Matrix u;  // Inputs by samples.
  Matrix y;  // Outputs by samples.
};

// Splits recordings at gaps, bridging those of up to two samples, and resamples recordings that are
// faster than the rig's period. InvalidArgument for a recording that is slower.
absl::StatusOr<std::vector<Segment>> CutSegments(const Rig& rig,
                                                 std::span<const Recording> recordings);

// The time between a recording's rows, leaving out gaps; 0 if it has fewer than two.
double SamplePeriod(const Recording& recording);

int CountSamples(std::span<const Segment> segments);

// One of the inputs (&Segment::u) or outputs (&Segment::y), through all the segments.
Vector JoinSignal(std::span<const Segment> segments, Matrix Segment::*kind, int index);

}  // namespace flyball
