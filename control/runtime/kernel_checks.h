// Checks of the tables that several kernels share. Each error is a clause.
#pragma once

#include <span>

#include "absl/status/status.h"
#include "control/runtime/policy.h"

namespace flyball {

// The policy starts with a twin's and an observer's tables, and has `count` tables in all.
absl::Status CheckObserverTables(const Policy& policy, int count, int extra_states = 0);

// Likewise with the actor's tables after those.
absl::Status CheckActorTables(const Policy& policy, int count);

// The table's first column holds the indices of the policy's tracked outputs.
absl::Status CheckTrackTable(const Policy& policy, const Table& table);

}  // namespace flyball
