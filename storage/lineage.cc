#include "storage/lineage.h"

#include <map>

#include "control/rig/status.h"

namespace flyball {

absl::Status AddEdge(Database& db, ItemKey parent, ItemKey child) {
  return db.Run("INSERT OR IGNORE INTO edges VALUES (?, ?)", {parent, child});
}

absl::StatusOr<std::vector<Item>> ChildrenOf(Database& db, ItemKey key) {
  return SelectItems(db,
                     "SELECT key FROM edges JOIN items ON key = child WHERE parent = ? AND "
                     "hidden = 0 ORDER BY child DESC LIMIT ?",
                     {key, kMaxLineage});
}

absl::StatusOr<std::vector<Item>> ParentsOf(Database& db, ItemKey key) {
  return SelectItems(db, "SELECT parent FROM edges WHERE child = ? ORDER BY parent", {key});
}

absl::StatusOr<Family> FamilyOf(Database& db, ItemKey key) {
  Family family;
  ASSIGN_OR_RETURN(family.items, SelectItems(db, R"sql(
    WITH RECURSIVE
      up(key) AS (SELECT ?1 UNION SELECT parent FROM edges JOIN up ON child = key LIMIT ?2),
      down(key) AS (SELECT ?1 UNION SELECT child FROM edges JOIN down ON parent = key LIMIT ?2)
    SELECT key FROM up UNION SELECT key FROM down ORDER BY key)sql",
                                             {key, kMaxLineage + 1}));
  family.truncated = family.items.size() > kMaxLineage;
  std::map<ItemKey, int> places;
  for (const Item& item : family.items) places.emplace(item.key, places.size());
  for (const auto& [child, place] : places) {
    const auto add = [&, to = place](const Row& row) {
      if (places.contains(row.Integer(0))) family.edges.emplace_back(places.at(row.Integer(0)), to);
    };
    RETURN_IF_ERROR(db.Query("SELECT parent FROM edges WHERE child = ?", {child}, add));
  }
  return family;
}

}  // namespace flyball
