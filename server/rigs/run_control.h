// Starting and changing runs. The gateway has the last word on both.
#pragma once

#include "absl/status/statusor.h"
#include "flyball/v1/runs.pb.h"
#include "server/access/gate.h"
#include "server/rigs/fleet.h"
#include "storage/items.h"

namespace flyball {

// Both write to the audit log, and return the run's key.
absl::StatusOr<ItemKey> StartRun(Store& store, Fleet& fleet, const Caller& caller,
                                 const v1::StartRunRequest& request);
absl::StatusOr<ItemKey> AdjustRun(Store& store, Fleet& fleet, const Caller& caller,
                                  const v1::AdjustRunRequest& request);

}  // namespace flyball
