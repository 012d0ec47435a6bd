#pragma once

#include "absl/status/statusor.h"
#include "control/learning/context.h"
#include "control/rig/rig.h"
#include "control/runtime/policy.h"

namespace flyball {

// Judges a policy whose tables have changed since training, over its trained ranges and within the
// rig's limits. It must pass on the twin that it carries, and on that twin with errors of gain and
// delay. The verdict's reason is a sentence.
absl::StatusOr<Verdict> Revalidate(const Policy& policy, Rig rig, const Context& context = {});

}  // namespace flyball
