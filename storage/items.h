// Runs, datasets, jobs, twins and policies, as far as they are alike.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "control/rig/report.h"
#include "storage/sqlite.h"

namespace flyball {

inline constexpr char kRun[] = "run";
inline constexpr char kDataset[] = "dataset";
inline constexpr char kJob[] = "job";
inline constexpr char kTwin[] = "twin";
inline constexpr char kPolicy[] = "policy";

using ItemKey = std::int64_t;
using Kinds = std::vector<std::string>;

struct Item {
  ItemKey key = 0;
  std::string kind;
  std::int64_t number = 0;  // 0 for a draft.
  bool deleted = false;
  absl::Time created;
  std::string rig;
  std::string user;
  std::string method;
  std::string outcome;
  std::string variant;  // A run's is "recording" or "deployment".
  std::string name;
  std::string note;
  std::set<std::string> tags;
  std::string request_id;
  std::string sha256;
  std::string summary;  // All else that lists show, in the caller's encoding.

  std::string id() const;
};

const Kinds& AllKinds();

// Whether `text` is an id or "latest", and so cannot be a name or a tag.
bool IsReserved(const std::string& text);

// A draft can be given samples, but nothing finds it. Publishing gives it its id and its time.
absl::Status AddDraft(Database& db, Item& item);
absl::Status Publish(Database& db, Item& item);
// Both at once.
absl::Status AddItem(Database& db, Item& item);
// AlreadyExists if another item of its kind has its name.
absl::Status SaveItem(Database& db, const Item& item);
absl::Status CheckNameIsFree(Database& db, const std::string& kind, const std::string& name,
                             ItemKey except = 0);

// Also loads a deleted item, which has kept its id, labels and hash.
absl::StatusOr<Item> LoadItem(Database& db, ItemKey key);
// Loads the items whose keys `sql` selects.
absl::StatusOr<std::vector<Item>> SelectItems(Database& db, std::string_view sql, SqlValues values);

// Finds an item of one of these kinds by its id, its name, a tag or "latest". Given a rig, only an
// id finds an item of another rig.
absl::StatusOr<Item> FindItem(Database& db, const std::string& reference, const Kinds& kinds,
                              const std::string& rig = "");
// What this user's earlier request created, oldest first. An empty id matches nothing.
absl::StatusOr<std::vector<Item>> FindByRequest(Database& db, const std::string& kind,
                                                const std::string& user,
                                                const std::string& request_id);
// Newest first.
absl::StatusOr<std::vector<Item>> FindByHash(Database& db, const std::string& kind,
                                             const std::string& sha256);
// Oldest first.
absl::StatusOr<std::vector<Item>> FindByOutcome(Database& db, const std::string& kind,
                                                const std::string& outcome, int limit);

// Replaces the figures that queries can filter and sort by.
absl::Status IndexMetrics(Database& db, ItemKey key, std::span<const Figure> figures);
// Lets queries find the item by this method too, besides the one that it was published with.
absl::Status IndexMethod(Database& db, ItemKey key, const std::string& method);

// The items that a migration has left for the server to finish, in the order of their keys.
absl::StatusOr<std::vector<Item>> FindOutdated(Database& db, ItemKey after, int limit);
absl::Status MarkUpToDate(Database& db, ItemKey key);

// Removes all but what lineage shows, and the samples, which are left to PurgeSamples.
absl::Status DeleteItem(Database& db, ItemKey key);
// Removes an item that has no samples, as if it had never been.
absl::Status EraseItem(Database& db, ItemKey key);

}  // namespace flyball
