#include "storage/spool.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr int kMostEntriesAtOnce = 256;

}  // namespace

absl::StatusOr<std::unique_ptr<Spool>> Spool::Open(const std::string& path,
                                                   std::int64_t limit_bytes, std::string rig_file) {
  ASSIGN_OR_RETURN(SpoolFile file, OpenSpoolFile(path));
  return std::unique_ptr<Spool>(new Spool(std::move(file), limit_bytes, std::move(rig_file)));
}

Spool::Spool(SpoolFile file, std::int64_t limit_bytes, std::string rig_file)
    : file_(std::move(file)),
      limit_bytes_(limit_bytes),
      rig_file_(std::move(rig_file)),
      last_id_(file_.last_id) {
  for (const SpooledRun& run : file_.runs) queues_.push_back({run});
}

Spool::~Spool() { Flush().IgnoreError(); }

Spool::Queue& Spool::QueueOf(const std::string& run_key) {
  for (Queue& queue : queues_) {
    if (queue.run.key == run_key) return queue;
  }
  return queues_.emplace_back(Queue{{run_key, rig_file_}, Standing::kAccepted, /*on_disk=*/false});
}

absl::Status Spool::Append(const std::string& run_key, std::string bytes) {
  const std::lock_guard lock(mutex_);
  Queue& queue = QueueOf(run_key);
  queue.run.bytes += std::ssize(bytes);
  queue.unwritten.push_back({++last_id_, std::move(bytes)});
  appended_.notify_all();
  return FlushLocked(&queue);
}

absl::Status Spool::Flush() {
  const std::lock_guard lock(mutex_);
  return FlushLocked(nullptr);
}

// Acknowledged entries are deleted here, which saves them a write to the disk of their own.
absl::Status Spool::Write(const Queue& queue) {
  Database& db = *file_.database;
  const std::string& key = queue.run.key;
  RETURN_IF_ERROR(
      db.Run("DELETE FROM entries WHERE run = ? AND id <= ?", {key, queue.acknowledged}));
  if (queue.run.bytes == 0) return db.Run("DELETE FROM runs WHERE key = ?", {key});
  if (!queue.on_disk) RETURN_IF_ERROR(AddSpooledRun(db, queue.run));
  for (const Entry& entry : queue.unwritten)
    RETURN_IF_ERROR(AddSpoolEntry(db, entry.id, key, entry.bytes));
  return absl::OkStatus();
}

absl::Status Spool::FlushLocked(const Queue* growing) {
  if (std::ranges::any_of(queues_, &Queue::changed)) {
    RETURN_IF_ERROR(file_.database->Transaction([&]() -> absl::Status {
      for (const Queue& queue : queues_) {
        if (queue.changed()) RETURN_IF_ERROR(Write(queue));
      }
      return absl::OkStatus();
    }));
  }
  std::int64_t counted = 0;
  for (Queue& queue : queues_) {
    queue.unwritten.clear();
    queue.deleted = queue.acknowledged;
    queue.on_disk = true;
    if (queue.standing == Standing::kAccepted || &queue == growing) counted += queue.run.bytes;
  }
  queues_.remove_if([](const Queue& queue) { return queue.run.bytes == 0; });
  if (counted <= limit_bytes_) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrFormat(
      "The spool has reached its limit of %g MB of samples that the server has not taken.",
      limit_bytes_ / 1e6));
}

absl::StatusOr<Spool::Parcel> Spool::Oldest(std::int64_t max_bytes, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!appended_.wait(lock, stop, [&] { return std::ranges::any_of(queues_, &Queue::waiting); }))
    return Parcel();
  const Queue& queue = *std::ranges::find_if(queues_, &Queue::waiting);
  Parcel parcel = {queue.run.key, queue.run.rig_file};
  std::int64_t size = 0;
  const auto offer = [&](std::int64_t id, std::string_view bytes) {
    if (size >= max_bytes) return;
    size += std::ssize(bytes);
    parcel.entries.push_back({id, std::string(bytes)});
  };
  RETURN_IF_ERROR(file_.database->Query(
      "SELECT id, bytes FROM entries WHERE run = ? AND id > ? ORDER BY id LIMIT ?",
      {queue.run.key, queue.acknowledged, kMostEntriesAtOnce},
      [&](const Row& row) { offer(row.Integer(0), row.Bytes(1)); }));
  if (parcel.entries.empty()) {
    for (const Entry& entry : queue.unwritten) offer(entry.id, entry.bytes);
  }
  return parcel;
}

void Spool::Acknowledge(const Parcel& parcel) {
  const std::lock_guard lock(mutex_);
  Queue& queue = QueueOf(parcel.run_key);
  for (const Entry& entry : parcel.entries) {
    queue.acknowledged = entry.id;
    queue.run.bytes -= std::ssize(entry.bytes);
  }
  std::erase_if(queue.unwritten,
                [&](const Entry& entry) { return entry.id <= queue.acknowledged; });
}

void Spool::Accept(const std::string& run_key) {
  const std::lock_guard lock(mutex_);
  QueueOf(run_key).standing = Standing::kAccepted;
}

void Spool::SetAside(const std::string& run_key) {
  const std::lock_guard lock(mutex_);
  QueueOf(run_key).standing = Standing::kSetAside;
}

void Spool::Reconsider() {
  const std::lock_guard lock(mutex_);
  for (Queue& queue : queues_) {
    if (queue.standing == Standing::kSetAside) queue.standing = Standing::kFound;
  }
  appended_.notify_all();
}

std::int64_t Spool::bytes() const {
  const std::lock_guard lock(mutex_);
  std::int64_t bytes = 0;
  for (const Queue& queue : queues_) bytes += queue.waiting() ? queue.run.bytes : 0;
  return bytes;
}

}  // namespace flyball
