#include "storage/salvage.h"

#include <cstdint>
#include <limits>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "control/rig/status.h"
#include "storage/attachments.h"
#include "storage/schema.h"
#include "storage/store.h"

namespace flyball {
namespace {

using Losses = std::vector<std::string>;

// A table is given up when this many keys in a row lead to damage.
constexpr int kMaxUnreadableKeys = 100'000;

// Names come from our own schema, and never from the damaged file.
struct TableToCopy {
  std::string name;
  std::string key;  // The column by which its rows are stored.
};

absl::StatusOr<std::vector<TableToCopy>> TablesOf(Database& db) {
  return db.Select(
      "SELECT t.name, iif(wr, (SELECT c.name FROM pragma_table_info(t.name) c WHERE pk = "
      "1), 'rowid') FROM pragma_table_list t WHERE t.name NOT LIKE 'sqlite%'",
      {}, [](const Row& row) {
        return TableToCopy{row.Text(0), row.Text(1)};
      });
}

// The row's first column is its key, which is not copied.
absl::Status CopyRow(const Row& row, const std::string& table, Database& to) {
  std::vector<SqlValue> values;
  for (int column = 1; column < row.size(); ++column) values.push_back(row.Value(column));
  const std::string places = absl::StrJoin(std::vector<std::string>(values.size(), "?"), ",");
  return to.Run(absl::StrCat("INSERT INTO ", table, " VALUES (", places, ")"), values);
}

// A scan ends at the first damaged page, so it begins again at each later key until it is past
// that. Returns whether every row was copied.
absl::StatusOr<bool> CopyTable(Database& from, const TableToCopy& table, Database& to) {
  RETURN_IF_ERROR(to.Run("DELETE FROM " + table.name));  // What a migration has put there.
  const std::string scan = absl::StrCat("SELECT ", table.key, ", * FROM ", table.name,
                                        " NOT INDEXED WHERE ", table.key, " > ?");
  bool whole = true;
  absl::Status out_of_room;
  std::int64_t last = 0;
  for (int misses = 0; misses < kMaxUnreadableKeys; ++misses) {
    const absl::Status scanned = from.Query(scan, {last + misses}, [&](const Row& row) {
      if (!out_of_room.ok()) return;
      const absl::Status copied = CopyRow(row, table.name, to);
      if (IsTransient(copied)) out_of_room = copied;
      whole = whole && copied.ok();
      const std::int64_t key = row.Integer(0);  // If it is garbled, it may be any number.
      if (key > last && key < std::numeric_limits<std::int64_t>::max() - kMaxUnreadableKeys) {
        last = key;
        misses = -1;
      }
    });
    RETURN_IF_ERROR(out_of_room);
    if (scanned.ok()) break;
    whole = false;
  }
  return whole;
}

absl::Status DropDamagedFiles(Database& db, Losses& losses) {
  std::vector<std::int64_t> damaged;
  RETURN_IF_ERROR(db.Query("SELECT id, checksum, bytes FROM files", {}, [&](const Row& row) {
    if (Checksum(row.Bytes(2)) != row.Integer(1)) damaged.push_back(row.Integer(0));
  }));
  for (const std::int64_t id : damaged) {
    RETURN_IF_ERROR(db.Run("DELETE FROM files WHERE id = ?", {id}));
  }
  return db.Query(
      "SELECT kind || '-' || number, role FROM attachments JOIN items ON key = item "
      "WHERE file NOT IN (SELECT id FROM files) ORDER BY item",
      {}, [&](const Row& row) {
        losses.push_back(absl::StrCat(row.Text(0), " has lost its ", row.Text(1), " file."));
      });
}

absl::Status DropOrphans(Database& db, Losses& losses) {
  ASSIGN_OR_RETURN(
      const std::int64_t lost,
      db.Integer("SELECT count(*) FROM summaries WHERE item NOT IN (SELECT key FROM items)"));
  if (lost > 0) {
    losses.push_back(absl::StrCat("Of the runs, datasets, jobs, twins and policies, ", lost,
                                  " are lost with their ids."));
  }
  std::string script;
  RETURN_IF_ERROR(
      db.Query("SELECT t.name, k.\"from\", k.\"table\" FROM pragma_table_list t, "
               "pragma_foreign_key_list(t.name) k",
               {}, [&](const Row& row) {
                 absl::StrAppend(&script, "DELETE FROM ", row.Text(0), " WHERE ", row.Text(1),
                                 " NOT IN (SELECT rowid FROM ", row.Text(2), ");");
               }));
  return db.Script(script + R"sql(
    DELETE FROM blocks WHERE payload NOT IN (SELECT id FROM payloads);
    DELETE FROM payloads WHERE id NOT IN (SELECT payload FROM blocks);
    INSERT OR IGNORE INTO summaries SELECT key, '', '', x'' FROM items WHERE number NOTNULL;
    INSERT INTO counters SELECT kind, max(number) FROM items WHERE number NOTNULL GROUP BY kind
      ON CONFLICT DO UPDATE SET last = max(last, excluded.last);)sql");
}

}  // namespace

absl::StatusOr<Losses> Salvage(Database& damaged, const std::string& copy) {
  Schema schema = StoreSchema();
  ASSIGN_OR_RETURN(const int version, damaged.Version(schema));
  schema.migrations = schema.migrations.first(version);
  ASSIGN_OR_RETURN(const auto db, Database::Open(copy, schema));
  RETURN_IF_ERROR(db->Script("PRAGMA foreign_keys = OFF"));
  ASSIGN_OR_RETURN(const std::vector<TableToCopy> tables, TablesOf(*db));
  Losses losses;
  RETURN_IF_ERROR(db->Transaction([&]() -> absl::Status {
    for (const TableToCopy& table : tables) {
      ASSIGN_OR_RETURN(const bool whole, CopyTable(damaged, table, *db));
      if (whole) continue;
      losses.push_back(absl::StrCat("Some rows of the table \"", table.name, "\" are lost."));
    }
    RETURN_IF_ERROR(DropDamagedFiles(*db, losses));
    return DropOrphans(*db, losses);
  }));
  return losses;
}

}  // namespace flyball
