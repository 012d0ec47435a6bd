#include "storage/spool_file.h"

#include <xxhash.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

// An entry of format 1 names its run only inside itself: the key's 32 characters follow the first
// bytes 12 20, which are that field's tag and length. It gets no checksum and no rig file.
constexpr const char* kMigrations[] = {
    "CREATE TABLE entries (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL)", R"sql(
ALTER TABLE entries ADD COLUMN run TEXT NOT NULL DEFAULT '';
ALTER TABLE entries ADD COLUMN checksum INTEGER;
UPDATE entries SET run = CAST(substr(bytes, instr(bytes, x'1220') + 2, 32) AS TEXT);
CREATE INDEX entries_by_run ON entries (run);
CREATE TABLE runs (key TEXT PRIMARY KEY, rig_file TEXT NOT NULL, checksum INTEGER NOT NULL);
)sql"};
constexpr Schema kSchema = {"Flyball spool", 0x466C5370, kMigrations};

// The rows of both tables, as: a run's key, what is kept for it, whether that has a checksum, and
// the checksum.
constexpr char kRuns[] = "SELECT key, rig_file, 1, checksum FROM runs";
constexpr char kEntries[] =
    "SELECT run, bytes, checksum NOTNULL, checksum, id FROM entries ORDER BY id";

std::int64_t ChecksumOf(std::string_view run_key, std::string_view bytes) {
  const XXH64_hash_t seed = XXH3_64bits(run_key.data(), run_key.size());
  return static_cast<std::int64_t>(XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed));
}

bool IsSound(const Row& row) {
  return row.Integer(2) == 0 || ChecksumOf(row.Bytes(0), row.Bytes(1)) == row.Integer(3);
}

absl::StatusOr<SpoolFile> OpenAndCheck(const std::string& path) {
  SpoolFile file;
  ASSIGN_OR_RETURN(file.database, Database::Open(path, kSchema));
  Database& db = *file.database;
  // A short log and a small cache, since entries are mostly gone within moments.
  RETURN_IF_ERROR(db.Script("PRAGMA wal_autocheckpoint = 100; PRAGMA cache_size = -512"));
  ASSIGN_OR_RETURN(
      const std::int64_t flaws,
      db.Integer("SELECT count(*) FROM pragma_integrity_check WHERE integrity_check != 'ok'"));
  bool sound = flaws == 0;
  RETURN_IF_ERROR(db.Query(kEntries, {}, [&](const Row& row) {
    sound = sound && IsSound(row);
    auto run = std::ranges::find(file.runs, row.Bytes(0), &SpooledRun::key);
    if (run == file.runs.end()) run = file.runs.insert(run, {row.Text(0)});
    run->bytes += std::ssize(row.Bytes(1));
    file.last_id = row.Integer(4);
  }));
  RETURN_IF_ERROR(db.Query(kRuns, {}, [&](const Row& row) {
    sound = sound && IsSound(row);
    for (SpooledRun& run : file.runs) {
      if (run.key == row.Bytes(0)) run.rig_file = row.Text(1);
    }
  }));
  if (!sound) return absl::DataLossError("It fails its checks.");
  return file;
}

// Copies each table up to the first page that cannot be read.
absl::Status Salvage(const std::string& damaged, const std::string& path) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> to, Database::Open(path, kSchema));
  ASSIGN_OR_RETURN(const std::unique_ptr<Database> from, Database::OpenReadOnly(damaged));
  // Without this, SQLite reads nothing of a file that is shorter than its header says.
  RETURN_IF_ERROR(from->Script("PRAGMA writable_schema = ON"));
  return to->Transaction([&] {
    const auto copy_run = [&](const Row& row) {
      if (IsSound(row)) AddSpooledRun(*to, {row.Text(0), row.Text(1)}).IgnoreError();
    };
    const auto copy_entry = [&](const Row& row) {
      if (IsSound(row))
        AddSpoolEntry(*to, row.Integer(4), row.Bytes(0), row.Bytes(1)).IgnoreError();
    };
    from->Query(kRuns, {}, copy_run).IgnoreError();
    from->Query(kEntries, {}, copy_entry).IgnoreError();
    return absl::OkStatus();
  });
}

// As opposed to a full disk, a newer format, or a file that cannot be opened.
bool IsDamage(const absl::Status& status) {
  return absl::IsDataLoss(status) || absl::IsInvalidArgument(status) || absl::IsInternal(status);
}

}  // namespace

absl::StatusOr<SpoolFile> OpenSpoolFile(const std::string& path) {
  if (!IsEmptied(path)) {
    std::error_code unreadable;
    const bool is_new = !std::filesystem::exists(path, unreadable) && !unreadable;
    absl::StatusOr<SpoolFile> file = OpenAndCheck(path);
    if (is_new && !file.ok()) RemoveDatabase(path);  // It would look damaged the next time.
    if (is_new || !IsDamage(file.status())) return file;
  }
  const std::string kept = absl::StrCat(
      path, ".damaged-", absl::FormatTime("%Y%m%d-%H%M%E3S", absl::Now(), absl::UTCTimeZone()));
  RETURN_IF_ERROR(MoveDatabase(path, kept));
  if (!IsEmptied(kept)) Salvage(kept, path).IgnoreError();
  ASSIGN_OR_RETURN(SpoolFile file, OpenAndCheck(path));
  file.damage = absl::StrCat(
      "The spool was damaged, so samples of earlier runs may be missing from their server. Those "
      "that could be read are delivered, and the file is kept as ",
      kept, ".");
  return file;
}

absl::Status AddSpooledRun(Database& db, const SpooledRun& run) {
  return db.Run("REPLACE INTO runs VALUES (?, ?, ?)",
                {run.key, run.rig_file, ChecksumOf(run.key, run.rig_file)});
}

absl::Status AddSpoolEntry(Database& db, std::int64_t id, std::string_view run_key,
                           std::string_view bytes) {
  return db.Run("INSERT INTO entries VALUES (?, ?, ?, ?)",
                {id, Blob{bytes}, run_key, ChecksumOf(run_key, bytes)});
}

}  // namespace flyball
