#include "storage/attachments.h"

#include <xxhash.h>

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

absl::StatusOr<std::vector<JournalEntry>> ReadJournal(Database& db, ItemKey key,
                                                      std::string_view topic, int limit,
                                                      std::int64_t after, std::int64_t max_bytes) {
  return db.Select(R"sql(
WITH last AS (SELECT id, length(body) AS size FROM journal
              WHERE item = ? AND topic = ? AND id > ? ORDER BY id DESC LIMIT ?),
  totals AS (SELECT id, sum(size) OVER (ORDER BY id DESC) AS total FROM last)
SELECT id, body FROM totals CROSS JOIN journal USING (id) WHERE total <= ? ORDER BY id)sql",
                   {key, topic, after, limit, max_bytes}, [](const Row& row) {
                     return JournalEntry{row.Integer(0), row.Text(1)};
                   });
}

}  // namespace flyball
