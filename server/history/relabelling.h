#pragma once

#include "absl/status/status.h"
#include "server/access/gate.h"
#include "storage/items.h"

namespace flyball {

// Saves an item's new labels, and audits what has changed: a name or a tag decides what is
// deployed.
absl::Status SaveRelabelled(Database& db, const Caller& caller, const Item& before,
                            const Item& after);

}  // namespace flyball
