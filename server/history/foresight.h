#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "server/history/run_metrics.h"
#include "storage/items.h"

namespace flyball {

// What a stored run's controllers knew beforehand, for each track of its rig.
absl::StatusOr<std::vector<Foresight>> ForesightsOf(Database& db, const Item& item, const Rig& rig);

}  // namespace flyball
