#include "control/runtime/kernels/actor.h"

#include "control/rig/status.h"
#include "control/runtime/kernel.h"
#include "control/runtime/kernel_checks.h"

namespace flyball {
namespace {

absl::StatusOr<int> StateSize(const Policy& policy) {
  RETURN_IF_ERROR(CheckActorTables(policy, FB_ACTOR_TABLES));
  return fb_actor_size(ViewTables(policy.tables).data());
}

}  // namespace

extern const Kernel kActorKernel = {"actor", StateSize, fb_actor_step};

}  // namespace flyball
