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
  // Kept by Identified.
  std::optional<Identification> identification;
  absl::Status controllable;

  // Fits the twin on the first call, and refuses one on which no controller could be built.
  absl::StatusOr<const Identification*> Identified();
};

void Append(const Report& from, Report& to);

}  // namespace flyball
