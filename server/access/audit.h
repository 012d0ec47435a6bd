#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "server/access/gate.h"
#include "storage/store.h"

namespace flyball {

struct Action {
  const char* name;
  std::string rig;
  std::string detail;
};

// Writes the action to the audit log, does it, and adds its result. An action that cannot be
// logged is not done. `deed` may complete the detail.
absl::Status Audited(Store& store, const Caller& caller, Action action,
                     absl::FunctionRef<absl::Status(std::string& detail)> deed);

// For an action that is itself a write, so that both happen or neither.
absl::Status AuditWithin(Database& db, const Caller& caller, const Action& action);

// For what must go ahead even on a full disk, such as a stop or a revocation.
void AuditAfterwards(Store& store, const Caller& caller, const Action& action,
                     const absl::Status& result);

}  // namespace flyball
