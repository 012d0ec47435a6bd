// What the server remembers of gateways: their rigs, and how much of each run they have delivered.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/items.h"

namespace flyball {

// A description is in the caller's encoding.
absl::Status SaveRig(Database& db, const std::string& name, std::string_view description);
// Empty if there is none.
absl::StatusOr<std::string> LoadRig(Database& db, const std::string& name);
absl::StatusOr<std::vector<std::string>> RigNames(Database& db);

// A run's key begins with the mark of the server that started it. A backup has its server's mark.
absl::StatusOr<std::string> MarkRunKey(Database& db, const std::string& random);
// Whether this server may have started the run, even if it has no receipt for it.
absl::StatusOr<bool> BearsOwnMark(Database& db, const std::string& run_key);
// For a database that has been restored: the keys of Flyball 0.1.0 have no mark, and any of them
// may be that of a run which the backup lacks.
absl::Status OwnUnmarkedKeys(Database& db);

struct Receipt {
  ItemKey run = 0;
  std::string run_key;
  std::int64_t sequence = 0;  // Of the last batch stored.
  bool ended = false;         // The gateway has said how the run ended.
};

absl::Status SaveReceipt(Database& db, const Receipt& receipt);
absl::StatusOr<std::optional<Receipt>> FindReceipt(Database& db, const std::string& run_key);
absl::StatusOr<std::string> RunKeyOf(Database& db, ItemKey run);

}  // namespace flyball
