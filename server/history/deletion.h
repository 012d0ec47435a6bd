#pragma once

#include "absl/status/status.h"
#include "server/access/gate.h"
#include "storage/items.h"

namespace flyball {

// Refuses to delete what is someone else's or is in use, and without `force`, what other things
// came from or a run that an absent gateway may yet complete.
absl::Status CheckDeletion(Database& db, const Item& item, const Caller& caller, bool force,
                           bool gateway_connected);

}  // namespace flyball
