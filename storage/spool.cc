#include "storage/spool.h"

#include "absl/strings/str_format.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr const char* kMigrations[] = {
    "CREATE TABLE entries (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL)"};
constexpr Schema kSchema = {"Flyball spool", 0x466C5370, kMigrations};
constexpr int kMostEntriesAtOnce = 256;

}  // namespace

absl::StatusOr<std::unique_ptr<Spool>> Spool::Open(const std::string& path,
                                                   std::int64_t limit_bytes) {
  ASSIGN_OR_RETURN(std::unique_ptr<Database> database, Database::Open(path, kSchema));
  // A short log and a small cache, since entries are mostly gone within moments.
  RETURN_IF_ERROR(database->Script("PRAGMA wal_autocheckpoint = 100; PRAGMA cache_size = -512"));
  std::unique_ptr<Spool> spool(new Spool(std::move(database), limit_bytes));
  RETURN_IF_ERROR(spool->database_->Query("SELECT max(id), sum(length(bytes)) FROM entries", {},
                                          [&](const Row& row) {
                                            spool->last_id_ = row.Integer(0);
                                            spool->bytes_ = row.Integer(1);
                                          }));
  return spool;
}

Spool::~Spool() { Flush().IgnoreError(); }

absl::Status Spool::Append(std::string bytes) {
  const std::lock_guard lock(mutex_);
  bytes_ += bytes.size();
  unwritten_.push_back({++last_id_, std::move(bytes)});
  appended_.notify_all();
  return FlushLocked();
}

absl::Status Spool::Flush() {
  const std::lock_guard lock(mutex_);
  return FlushLocked();
}

// Acknowledged entries are deleted here, which saves them a write to the disk of their own.
absl::Status Spool::FlushLocked() {
  if (!unwritten_.empty() || deleted_ < acknowledged_) {
    RETURN_IF_ERROR(database_->Transaction([&] {
      absl::Status status = database_->Run("DELETE FROM entries WHERE id <= ?", {acknowledged_});
      for (const Entry& entry : unwritten_) {
        if (status.ok())
          status =
              database_->Run("INSERT INTO entries VALUES (?, ?)", {entry.id, Blob{entry.bytes}});
      }
      return status;
    }));
    unwritten_.clear();
    deleted_ = acknowledged_;
  }
  if (bytes_ <= limit_bytes_) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "The spool has reached its limit of %g MB of samples that the server has not taken.",
      limit_bytes_ / 1e6));
}

absl::StatusOr<std::vector<Spool::Entry>> Spool::Oldest(std::int64_t max_bytes,
                                                        const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  std::vector<Entry> entries;
  if (!appended_.wait(lock, stop, [&] { return bytes_ > 0; })) return entries;
  offered_.clear();
  std::int64_t size = 0;
  const auto offer = [&](std::int64_t id, std::string_view bytes) {
    if (size >= max_bytes) return;
    size += bytes.size();
    entries.push_back({id, std::string(bytes)});
    offered_.emplace_back(id, bytes.size());
  };
  RETURN_IF_ERROR(database_->Query("SELECT id, bytes FROM entries WHERE id > ? ORDER BY id LIMIT ?",
                                   {acknowledged_, kMostEntriesAtOnce},
                                   [&](const Row& row) { offer(row.Integer(0), row.Bytes(1)); }));
  if (entries.empty()) {
    for (const Entry& entry : unwritten_) offer(entry.id, entry.bytes);
  }
  return entries;
}

void Spool::Acknowledge(std::int64_t id) {
  const std::lock_guard lock(mutex_);
  for (; !offered_.empty() && offered_.front().first <= id; offered_.pop_front()) {
    acknowledged_ = offered_.front().first;
    bytes_ -= offered_.front().second;
  }
  while (!unwritten_.empty() && unwritten_.front().id <= acknowledged_) unwritten_.pop_front();
}

std::int64_t Spool::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

}  // namespace flyball
