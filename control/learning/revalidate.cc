#include "control/learning/revalidate.h"

#include <string>

#include "control/learning/validation/verdict.h"
#include "control/rig/status.h"

namespace flyball {

absl::StatusOr<Verdict> Revalidate(const Policy& policy, Rig rig, const Context& context) {
  if (!policy.twin) return Verdict{false, "It carries no twin on which to validate it."};
  if (const absl::Status same = CheckSameRig(policy.signature, rig); !same.ok()) {
    return Verdict{false, std::string(same.message())};
  }
  rig.task.tracks = policy.tracks;
  rig.task.preview = policy.preview;
  ASSIGN_OR_RETURN(Judgement judgement,
                   Judge(policy, rig, {.twin = *policy.twin}, /*seed=*/0, context));
  if (!judgement.verdict.accepted)
    judgement.verdict.reason = "With its new weights, " + judgement.verdict.reason + ".";
  return judgement.verdict;
}

}  // namespace flyball
