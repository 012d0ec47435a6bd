#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "control/learning/context.h"
#include "control/learning/data/segment.h"
#include "control/learning/identification/identify.h"
#include "control/learning/options.h"
#include "control/rig/report.h"
#include "control/rig/rig.h"

namespace flyball {

// All that a method is given. A method is a function `absl::StatusOr<Policy> LearnX(Problem&)`,
// listed in train.cc. It refuses with FailedPrecondition and a clause that can follow
// "No acceptable controller, because ". Train validates what it returns.
struct Problem {
  Rig rig;
  std::vector<Segment> segments;
  std::uint64_t seed = 0;
  Options options;
  Context context;
  Report report;
  std::optional<Identification> identification;  // Kept by Identified.

  // Fits the twin on the first call.
  absl::StatusOr<const Identification*> Identified();
};

}  // namespace flyball
