#pragma once

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/items.h"

namespace flyball {

inline constexpr int kMaxLineage = 1000;

// Records that `child` was made from, or made use of, `parent`.
absl::Status AddEdge(Database& db, ItemKey parent, ItemKey child);

// Those that have not been deleted, newest first, up to kMaxLineage.
absl::StatusOr<std::vector<Item>> ChildrenOf(Database& db, ItemKey key);

// Deleted ones too, oldest first.
absl::StatusOr<std::vector<Item>> ParentsOf(Database& db, ItemKey key);

struct Family {
  std::vector<Item> items;                 // Oldest first; deleted ones too.
  std::vector<std::pair<int, int>> edges;  // Parent and child, as indices.
  bool truncated = false;
};

// The item with its ancestors and descendants, the nearest kMaxLineage of each.
absl::StatusOr<Family> FamilyOf(Database& db, ItemKey key);

}  // namespace flyball
