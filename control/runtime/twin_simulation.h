#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "control/rig/recording.h"
#include "control/runtime/twin.h"

namespace flyball {

// Runs a twin freely on a recording's inputs, a row per period, and returns a vector per output
// with a value for every row, in engineering units.
//
// Outputs are read from the first `warmup` rows only, to estimate the state; they may be NaN, and
// their vectors may end early. With none to read, the twin starts at rest under the first inputs.
// `time` is ignored, and a NaN input keeps its last value. InvalidArgument if the signals are not
// the twin's or an input has no value at all.
absl::StatusOr<std::vector<std::vector<double>>> SimulateTwin(const Twin& twin,
                                                              const Recording& recording,
                                                              int warmup);

}  // namespace flyball
