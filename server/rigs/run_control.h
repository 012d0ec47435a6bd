// Starting and changing runs. The gateway has the last word on both.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "flyball/v1/runs.pb.h"
#include "server/access/gate.h"
#include "server/rigs/fleet.h"
#include "storage/store.h"

namespace flyball {

// An error if a command is no longer wanted. A command may have to wait for others, and must not
// move the rig after its sender has given up.
using StillWanted = absl::FunctionRef<absl::Status()>;

// Both write to the audit log, and return the run's id.
absl::StatusOr<std::string> StartRun(Store& store, Fleet& fleet, const Caller& caller,
                                     const v1::StartRunRequest& request, StillWanted wanted);
absl::StatusOr<std::string> AdjustRun(Store& store, Fleet& fleet, const Caller& caller,
                                      const v1::AdjustRunRequest& request, StillWanted wanted);

}  // namespace flyball
