#include "storage/items.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr char kLatest[] = "latest";

struct Id {
  std::string kind;
  std::int64_t number = 0;
};

std::optional<Id> ParseId(const std::string& text) {
  const std::size_t dash = text.find('-');
  Id id{text.substr(0, dash)};
  const std::string digits = dash == std::string::npos ? "" : text.substr(dash + 1);
  if (std::ranges::count(AllKinds(), id.kind) == 0 ||
      !std::ranges::all_of(digits, absl::ascii_isdigit) || !absl::SimpleAtoi(digits, &id.number)) {
    return std::nullopt;
  }
  return id;
}

absl::Status Missing(const std::string& reference, const Kinds& kinds,
                     const std::string& rig = "") {
  const std::string what =
      absl::StrCat(absl::StrJoin(kinds, " or "), rig.empty() ? "" : " of ", rig);
  if (reference == kLatest) return absl::NotFoundError(absl::StrCat("There is no ", what, " yet."));
  return absl::NotFoundError(absl::StrCat("There is no ", what, " with the id, name or tag \"",
                                          reference.substr(0, 200), "\"."));
}

absl::StatusOr<Item> FindById(Database& db, const std::string& text, const Id& id,
                              const Kinds& kinds) {
  if (std::ranges::count(kinds, id.kind) == 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        text, " is a ", id.kind, ", but a ", absl::StrJoin(kinds, " or a "), " is needed here."));
  }
  ASSIGN_OR_RETURN(
      std::vector<Item> found,
      SelectItems(db, "SELECT key FROM items WHERE kind = ? AND number = ?", {id.kind, id.number}));
  if (found.empty()) return Missing(text, {id.kind});
  if (found[0].deleted) return absl::NotFoundError(absl::StrCat(text, " has been deleted."));
  return std::move(found[0]);
}

// `sql` selects at most one item of the kind ?1 that matches ?2, and is of the rig ?3.
absl::StatusOr<std::vector<Item>> FindInEach(Database& db, std::string_view sql,
                                             const std::string& text, const Kinds& kinds,
                                             const std::string& rig) {
  std::vector<Item> all;
  for (const std::string& kind : kinds) {
    ASSIGN_OR_RETURN(std::vector<Item> found, SelectItems(db, sql, {kind, text, rig}));
    std::ranges::move(found, std::back_inserter(all));
  }
  return all;
}

// The newest with this tag, or for "latest", the newest of each kind.
absl::StatusOr<std::vector<Item>> FindNewest(Database& db, const std::string& tag,
                                             const Kinds& kinds, const std::string& rig) {
  if (tag == kLatest) {
    return FindInEach(db,
                      "SELECT key FROM items WHERE kind = ?1 AND hidden = 0 AND ?3 IN ('', rig) "
                      "ORDER BY number DESC LIMIT 1",
                      tag, kinds, rig);
  }
  return SelectItems(db,
                     "SELECT key FROM tags CROSS JOIN items ON key = item WHERE tag = ? AND "
                     "instr(?, kind) AND hidden = 0 AND ? IN ('', rig) ORDER BY item DESC LIMIT 1",
                     {tag, absl::StrJoin(kinds, " "), rig});
}

}  // namespace

std::string Item::id() const { return absl::StrCat(kind, "-", number); }

const Kinds& AllKinds() {
  static const Kinds kAll = {kRun, kDataset, kJob, kTwin, kPolicy};
  return kAll;
}

bool IsReserved(const std::string& text) { return text == kLatest || ParseId(text); }

absl::Status AddDraft(Database& db, Item& item) {
  ASSIGN_OR_RETURN(item.key,
                   db.Integer("INSERT INTO items VALUES (NULL, ?, NULL, 1, 0, '', '', '', '', '', "
                              "'', '') RETURNING key",
                              {item.kind}));
  return absl::OkStatus();
}

absl::Status Publish(Database& db, Item& item) {
  item.created = absl::FromUnixMicros(absl::ToUnixMicros(absl::Now()));
  ASSIGN_OR_RETURN(item.number, db.Integer("INSERT INTO counters VALUES (?, 1) ON CONFLICT DO "
                                           "UPDATE SET last = last + 1 RETURNING last",
                                           {item.kind}));
  RETURN_IF_ERROR(SaveItem(db, item));
  RETURN_IF_ERROR(IndexMethod(db, item.key, item.method));
  return db.Run("UPDATE items SET number = ?, created = ?, hidden = 0 WHERE key = ?",
                {item.number, absl::ToUnixMicros(item.created), item.key});
}

absl::Status AddItem(Database& db, Item& item) {
  RETURN_IF_ERROR(AddDraft(db, item));
  return Publish(db, item);
}

absl::Status CheckNameIsFree(Database& db, const std::string& kind, const std::string& name,
                             ItemKey except) {
  if (name.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(
      const std::int64_t holder,
      db.Integer("SELECT number FROM items WHERE kind = ? AND name = ? AND hidden = 0 AND key != ?",
                 {kind, name, except}));
  if (holder == 0) return absl::OkStatus();
  return absl::AlreadyExistsError(
      absl::StrCat(kind, "-", holder, " is already named \"", name,
                   "\". Choose another name, or use a tag, which many can share."));
}

absl::Status SaveItem(Database& db, const Item& item) {
  RETURN_IF_ERROR(CheckNameIsFree(db, item.kind, item.name, item.key));
  // Most saves change only the summary, and then no index is touched.
  RETURN_IF_ERROR(db.Run(
      "UPDATE items SET (rig, user, method, outcome, variant, name, note) = (?1,?2,?3,?4,?5,?6,?7) "
      "WHERE key = ?8 AND (rig, user, method, outcome, variant, name, note) != "
      "(?1,?2,?3,?4,?5,?6,?7)",
      {item.rig, item.user, item.method, item.outcome, item.variant, item.name, item.note,
       item.key}));
  RETURN_IF_ERROR(
      db.Run("UPDATE summaries SET body = ? WHERE item = ?", {Blob{item.summary}, item.key}));
  RETURN_IF_ERROR(
      db.Run("INSERT INTO summaries VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET sha256 = "
             "excluded.sha256 WHERE sha256 != excluded.sha256",
             {item.key, item.request_id, item.sha256, Blob{item.summary}}));
  std::set<std::string> stored;
  RETURN_IF_ERROR(db.Query("SELECT tag FROM tags WHERE item = ?", {item.key},
                           [&](const Row& row) { stored.insert(row.Text(0)); }));
  if (stored == item.tags) return absl::OkStatus();
  RETURN_IF_ERROR(db.Run("DELETE FROM tags WHERE item = ?", {item.key}));
  for (const std::string& tag : item.tags) {
    RETURN_IF_ERROR(db.Run("INSERT INTO tags VALUES (?, ?)", {item.key, tag}));
  }
  return absl::OkStatus();
}

absl::StatusOr<Item> LoadItem(Database& db, ItemKey key) {
  Item item;
  RETURN_IF_ERROR(
      db.Query("SELECT kind, number, hidden, created, rig, user, method, outcome, variant, name, "
               "note, request_id, sha256, body FROM items JOIN summaries ON item = key "
               "WHERE key = ?",
               {key}, [&](const Row& row) {
                 item = {.key = key,
                         .kind = row.Text(0),
                         .number = row.Integer(1),
                         .deleted = row.Integer(2) != 0,
                         .created = absl::FromUnixMicros(row.Integer(3)),
                         .rig = row.Text(4),
                         .user = row.Text(5),
                         .method = row.Text(6),
                         .outcome = row.Text(7),
                         .variant = row.Text(8),
                         .name = row.Text(9),
                         .note = row.Text(10),
                         .request_id = row.Text(11),
                         .sha256 = row.Text(12),
                         .summary = row.Text(13)};
               }));
  if (item.key == 0) return absl::NotFoundError("It no longer exists.");
  RETURN_IF_ERROR(db.Query("SELECT tag FROM tags WHERE item = ?", {key},
                           [&](const Row& row) { item.tags.insert(row.Text(0)); }));
  return item;
}

absl::StatusOr<std::vector<Item>> SelectItems(Database& db, std::string_view sql,
                                              SqlValues values) {
  std::vector<ItemKey> keys;
  RETURN_IF_ERROR(db.Query(sql, values, [&](const Row& row) { keys.push_back(row.Integer(0)); }));
  std::vector<Item> items;
  for (const ItemKey key : keys) {
    ASSIGN_OR_RETURN(items.emplace_back(), LoadItem(db, key));
  }
  return items;
}

absl::StatusOr<Item> FindItem(Database& db, const std::string& reference, const Kinds& kinds,
                              const std::string& rig) {
  if (const std::optional<Id> id = ParseId(reference)) return FindById(db, reference, *id, kinds);
  if (reference.empty()) return Missing(reference, kinds);
  ASSIGN_OR_RETURN(std::vector<Item> found,
                   FindInEach(db,
                              "SELECT key FROM items WHERE kind = ? AND name = ? AND hidden = 0 "
                              "AND ? IN ('', rig)",
                              reference, kinds, rig));
  if (found.size() > 1) {
    return absl::InvalidArgumentError(absl::StrCat("\"", reference, "\" names both ", found[0].id(),
                                                   " and ", found[1].id(), ". Use the id."));
  }
  if (found.empty()) {
    ASSIGN_OR_RETURN(found, FindNewest(db, reference, kinds, rig));
  }
  if (found.empty()) return Missing(reference, kinds, rig);
  // Keys only grow, while the clock may be set back.
  return std::move(*std::ranges::max_element(found, {}, &Item::key));
}

absl::StatusOr<std::vector<Item>> FindByRequest(Database& db, const std::string& kind,
                                                const std::string& user,
                                                const std::string& request_id) {
  if (request_id.empty()) return std::vector<Item>();
  return SelectItems(db,
                     "SELECT key FROM summaries CROSS JOIN items ON key = item WHERE "
                     "request_id = ? AND kind = ? AND user = ? AND hidden = 0 ORDER BY item",
                     {request_id, kind, user});
}

absl::StatusOr<std::vector<Item>> FindByHash(Database& db, const std::string& kind,
                                             const std::string& sha256) {
  return SelectItems(db,
                     "SELECT key FROM summaries CROSS JOIN items ON key = item WHERE sha256 = ? "
                     "AND kind = ? AND hidden = 0 ORDER BY item DESC LIMIT 100",
                     {sha256, kind});
}

absl::StatusOr<std::vector<Item>> FindByOutcome(Database& db, const std::string& kind,
                                                const std::string& outcome, int limit) {
  return SelectItems(db,
                     "SELECT key FROM items INDEXED BY items_by_outcome WHERE kind = ? AND "
                     "outcome = ? AND hidden = 0 ORDER BY key LIMIT ?",
                     {kind, outcome, limit});
}

absl::Status IndexMetrics(Database& db, ItemKey key, std::span<const Figure> figures) {
  RETURN_IF_ERROR(db.Run("DELETE FROM metrics WHERE item = ?", {key}));
  for (const Figure& figure : figures) {
    if (std::isnan(figure.value)) continue;
    RETURN_IF_ERROR(
        db.Run("REPLACE INTO metrics VALUES (?, ?, ?)", {key, figure.name, figure.value}));
  }
  return absl::OkStatus();
}

absl::Status IndexMethod(Database& db, ItemKey key, const std::string& method) {
  if (method.empty()) return absl::OkStatus();
  return db.Run("INSERT OR IGNORE INTO methods VALUES (?, ?)", {key, method});
}

absl::StatusOr<std::vector<Item>> FindOutdated(Database& db, ItemKey after, int limit) {
  return SelectItems(db, "SELECT item FROM outdated WHERE item > ? ORDER BY item LIMIT ?",
                     {after, limit});
}

absl::Status MarkUpToDate(Database& db, ItemKey key) {
  return db.Run("DELETE FROM outdated WHERE item = ?", {key});
}

absl::Status DeleteItem(Database& db, ItemKey key) {
  for (const char* sql :
       {"UPDATE items SET hidden = 1 WHERE key = ?",
        "UPDATE summaries SET body = x'' WHERE item = ?", "DELETE FROM metrics WHERE item = ?",
        "DELETE FROM methods WHERE item = ?", "DELETE FROM outdated WHERE item = ?",
        "DELETE FROM attachments WHERE item = ?", "DELETE FROM journal WHERE item = ?"}) {
    RETURN_IF_ERROR(db.Run(sql, {key}));
  }
  return absl::OkStatus();
}

absl::Status EraseItem(Database& db, ItemKey key) {
  return db.Run("DELETE FROM items WHERE key = ?", {key});
}

}  // namespace flyball
