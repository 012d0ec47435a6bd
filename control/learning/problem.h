#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "control/learning/context.h"
#include "control/learning/data/segment.h"
#include "control/learning/identification/identify.h"
#include "control/learning/validation/verdict.h"
#include "control/rig/report.h"
#include "control/rig/rig.h"

namespace flyball {

// All that a learner is given.
struct Problem {
  Rig rig;
  std::vector<Segment> segments;
  std::uint64_t seed = 0;
  Context context;
  Report report;
  // Kept by Identified.
  std::optional<Identification> identification;
  absl::Status controllable;
  // Of the policy that the learner returns, if it has judged that itself.
  std::optional<Judgement> judgement;

  // Fits the twin on the first call, and refuses one on which no controller could be built.
  absl::StatusOr<const Identification*> Identified();
};

// A method whose options have been read. It refuses with FailedPrecondition and a clause that can
// follow "No acceptable controller, because ". Train validates what it returns.
using Learner = std::function<absl::StatusOr<Policy>(Problem&)>;

void Append(const Report& from, Report& to);

}  // namespace flyball
