// Saves what can be read of a damaged database.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/sqlite.h"

namespace flyball {

// Copies each row that can be read into a new database at `copy`, with new indexes. Leaves out
// damaged files and whatever belongs to a lost row, and returns sentences that say what was lost.
// An item whose summary is lost gets an empty one. Samples are copied unchecked.
absl::StatusOr<std::vector<std::string>> Salvage(Database& damaged, const std::string& copy);

}  // namespace flyball
