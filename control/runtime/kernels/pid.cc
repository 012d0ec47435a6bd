#include "control/runtime/kernels/pid.h"

#include "control/rig/status.h"
#include "control/runtime/kernel.h"
#include "control/runtime/kernel_checks.h"

namespace flyball {
namespace {

absl::StatusOr<int> StateSize(const Policy& policy) {
  const int m = policy.signature.inputs.size(), t = policy.tracks.size();
  const TableShape shapes[] = {
      {"pid_inputs", m, 3}, {"pid_loops", t, FB_PID_COLUMNS}, {"pid_mix", m, t}};
  RETURN_IF_ERROR(CheckTables(policy.tables, shapes));
  RETURN_IF_ERROR(CheckTrackTable(policy, policy.tables[FB_PID_LOOPS]));
  for (int j = 0; j < t; ++j) {
    const double lead = policy.tables[FB_PID_LOOPS].values[j * FB_PID_COLUMNS + FB_PID_LEAD];
    if (lead < 0 || lead > policy.preview) {
      return absl::InvalidArgumentError("it reads further ahead than its preview");
    }
  }
  return fb_pid_size(ViewTables(policy.tables).data());
}

}  // namespace

extern const Kernel kPidKernel = {"pid", StateSize, fb_pid_step};

}  // namespace flyball
