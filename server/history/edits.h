// What people may do to an item once it is stored: relabel it, and delete it.
#pragma once

#include "absl/status/status.h"
#include "server/access/gate.h"
#include "storage/items.h"

namespace flyball {

// Saves an item's new labels, and audits what has changed: a name or a tag decides what is
// deployed.
absl::Status SaveRelabelled(Database& db, const Caller& caller, const Item& before,
                            const Item& after);

// Refuses to delete what is someone else's or is in use, and without `force`, what other things
// came from or a run that an absent gateway may yet complete.
absl::Status CheckDeletion(Database& db, const Item& item, const Caller& caller, bool force,
                           bool gateway_connected);

}  // namespace flyball
