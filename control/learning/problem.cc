#include "control/learning/problem.h"

#include "control/learning/validation/coverage.h"
#include "control/rig/status.h"

namespace flyball {

absl::StatusOr<const Identification*> Problem::Identified() {
  if (!identification) {
    ASSIGN_OR_RETURN(identification, Identify(rig, segments, Purpose::kControl, seed, context));
    Append(identification->report, report);
    AllowForUncoveredRange(rig, segments, *identification, report);
    controllable = CheckControllable(rig, *identification, report);
  }
  RETURN_IF_ERROR(controllable);
  return &*identification;
}

void Append(const Report& from, Report& to) {
  const auto append = [](const auto& more, auto& list) {
    list.insert(list.end(), more.begin(), more.end());
  };
  append(from.figures, to.figures);
  append(from.notes, to.notes);
  append(from.warnings, to.warnings);
  append(from.plots, to.plots);
}

}  // namespace flyball
