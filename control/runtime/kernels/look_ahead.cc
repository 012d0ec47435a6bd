#include "control/runtime/kernels/look_ahead.h"

#include "control/rig/status.h"
#include "control/runtime/kernel.h"
#include "control/runtime/kernel_checks.h"

namespace flyball {
namespace {

absl::StatusOr<int> StateSize(const Policy& policy) {
  RETURN_IF_ERROR(CheckActorTables(policy, FB_PLAN_TABLES));
  const std::span tables(policy.tables);
  const int p = policy.signature.outputs.size();
  const int nv = tables[FB_TWIN_F].rows + policy.tracks.size();
  const TableShape shapes[] = {
      {"plan_effort", 1, 2}, {"plan_bands", p, 3}, {"plan_critic", nv, nv}};
  RETURN_IF_ERROR(CheckTables(tables.subspan(FB_ACTOR_TABLES), shapes));
  const double horizon = tables[FB_PLAN_EFFORT].values[0];
  const double iterations = tables[FB_PLAN_EFFORT].values[1];
  if (horizon < 1 || horizon > int{FB_PLAN_MAX_HORIZON} || iterations < 1 ||
      iterations > int{FB_PLAN_MAX_ITERATIONS}) {
    return absl::InvalidArgumentError("its horizon or its number of iterations is out of range");
  }
  return fb_look_ahead_size(ViewTables(tables).data());
}

}  // namespace

extern const Kernel kLookAheadKernel = {"look_ahead", StateSize, fb_look_ahead_step};

}  // namespace flyball
