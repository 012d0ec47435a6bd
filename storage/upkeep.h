// Checking, copying and replacing a whole database.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "storage/items.h"

namespace flyball {

struct Checkup {
  std::vector<std::string> problems;  // The first hundred or so.
  std::set<ItemKey> damaged;          // The items that are known to be.
  std::int64_t items = 0;
  std::int64_t blocks = 0;

  void Add(std::string problem);
};

// Checks SQLite's structure and references, that no rows are missing, and every checksum.
Checkup CheckDatabase(Database& db);

// Writes a consistent copy to a new file, while others go on writing.
absl::Status BackUp(const std::string& database, const std::string& copy);

// Refuses a file that is not a Flyball database, is cut short, or is of a newer version.
absl::StatusOr<std::unique_ptr<Database>> OpenBackup(const std::string& path);

struct Replacement {
  std::string kept;           // The name under which the old database is kept, if there was one.
  bool carried_over = false;  // It could be read, so its revocations hold and its ids stay used.
};

// Puts the database that `write` makes in the place of `database`, which nothing may have open.
absl::StatusOr<Replacement> ReplaceDatabase(
    const std::string& database, absl::FunctionRef<absl::Status(const std::string& path)> write);

}  // namespace flyball
