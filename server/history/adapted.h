#pragma once

#include <string>

#include "absl/status/status.h"
#include "storage/items.h"
#include "storage/store.h"

namespace flyball {

// Validates the policy that the run's gateway sent back, and stores it with that verdict. `policy`
// has its user and its labels.
absl::Status KeepAdapted(Store& store, const std::string& reference, Item& policy);

}  // namespace flyball
