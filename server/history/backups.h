// Checking a whole history, and restoring one from a backup.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/upkeep.h"

namespace flyball {

// As CheckDatabase. Each item's record must be readable too, and agree with its samples.
absl::StatusOr<Checkup> CheckHistory(const std::string& path);

struct Restoration {
  Replacement replacement;
  bool damaged = false;             // The backup was, so only what is sound has been restored.
  std::vector<std::string> losses;  // A sentence for each thing that has not.
};

// Puts a sound copy of `backup` in the place of `database`, which nothing may have open. The two
// may be one file, which is then repaired.
absl::StatusOr<Restoration> RestoreHistory(const std::string& backup, const std::string& database);

}  // namespace flyball
