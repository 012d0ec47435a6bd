// Checking, copying and replacing a whole database.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/sqlite.h"

namespace flyball {

struct Checkup {
  std::vector<std::string> problems;  // The first hundred or so.
  std::int64_t items = 0;
  std::int64_t blocks = 0;
};

// Checks SQLite's structure and references, that no rows are missing, and every checksum.
Checkup CheckDatabase(Database& db);

// Writes a consistent copy to a new file, while others go on writing.
absl::Status BackUp(const std::string& database, const std::string& copy);

struct Restored {
  std::string kept;           // The name under which the old database is kept, if there was one.
  bool carried_over = false;  // It could be read, so its revocations hold and its ids stay used.
};

// Checks `backup` and puts a copy in the place of `database`, which nothing may have open.
absl::StatusOr<Restored> Restore(const std::string& backup, const std::string& database);

}  // namespace flyball
