#include "storage/attachments.h"

#include <xxhash.h>

#include <algorithm>

#include "control/rig/status.h"

namespace flyball {

std::int64_t Checksum(std::string_view bytes) {
  return static_cast<std::int64_t>(XXH3_64bits(bytes.data(), bytes.size()));
}

absl::Status Attach(Database& db, ItemKey key, std::string_view role, std::string_view bytes) {
  if (bytes.empty()) return absl::OkStatus();
  const std::int64_t checksum = Checksum(bytes);
  ASSIGN_OR_RETURN(
      std::int64_t file,
      db.Integer("SELECT id FROM files WHERE checksum = ? AND bytes = ?", {checksum, Blob{bytes}}));
  if (file == 0) {
    ASSIGN_OR_RETURN(file, db.Integer("INSERT INTO files VALUES (NULL, ?, ?) RETURNING id",
                                      {checksum, Blob{bytes}}));
  }
  return db.Run("INSERT INTO attachments VALUES (?, ?, ?)", {key, role, file});
}

absl::StatusOr<std::string> Attachment(Database& db, ItemKey key, std::string_view role) {
  std::string bytes;
  bool sound = true;
  RETURN_IF_ERROR(db.Query(
      "SELECT checksum, bytes FROM attachments JOIN files ON id = file WHERE item = ? AND role = ?",
      {key, role}, [&](const Row& row) {
        bytes = row.Bytes(1);
        sound = Checksum(bytes) == row.Integer(0);
      }));
  if (!sound) return absl::DataLossError("A stored file is damaged. Run `flyball server check`.");
  return bytes;
}

absl::Status AddToJournal(Database& db, ItemKey key, std::string_view topic,
                          std::string_view body) {
  return db.Run("INSERT INTO journal VALUES (NULL, ?, ?, ?)", {key, topic, Blob{body}});
}

absl::StatusOr<std::int64_t> JournalCutoff(Database& db, ItemKey key, std::string_view topic,
                                           int limit, std::int64_t max_bytes) {
  std::int64_t cutoff = 0;
  RETURN_IF_ERROR(db.Query(
      "SELECT id, length(body) FROM journal WHERE item = ? AND topic = ? ORDER BY id DESC LIMIT ?",
      {key, topic, limit}, [&](const Row& row) {
        max_bytes -= row.Integer(1);
        if (max_bytes < 0) cutoff = std::max(cutoff, row.Integer(0));
      }));
  return cutoff;
}

absl::StatusOr<std::vector<JournalEntry>> ReadJournal(Database& db, ItemKey key,
                                                      std::string_view topic, int limit,
                                                      std::int64_t after) {
  std::vector<JournalEntry> entries;
  RETURN_IF_ERROR(
      db.Query("SELECT id, body FROM journal WHERE item = ? AND topic = ? AND id > ? ORDER BY id "
               "DESC LIMIT ?",
               {key, topic, after, limit}, [&](const Row& row) {
                 entries.push_back({row.Integer(0), row.Text(1)});
               }));
  std::ranges::reverse(entries);
  return entries;
}

}  // namespace flyball
