#include "storage/store.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "control/rig/status.h"
#include "storage/schema.h"

namespace flyball {
namespace {

constexpr std::size_t kMaxIdleReaders = 8;
constexpr std::uintmax_t kMaxLogGrowthBytes = 64 << 20;
constexpr std::chrono::milliseconds kTrimPatience(250);

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& path) {
  absl::StatusOr<std::unique_ptr<Database>> opened = Database::Open(path, StoreSchema());
  if (absl::IsDataLoss(opened.status())) {
    return absl::DataLossError(absl::StrCat(
        opened.status().message(), " `flyball server restore` puts a backup in its place."));
  }
  ASSIGN_OR_RETURN(auto writer, std::move(opened));
  // The cache holds a whole group of writes, which would otherwise spill to the log page by page.
  RETURN_IF_ERROR(writer->Script("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384"));
  return std::unique_ptr<Store>(new Store(path, std::move(writer)));
}

std::unique_ptr<Store> Store::OpenReadOnly(const std::string& path) {
  return std::unique_ptr<Store>(new Store(path, nullptr));
}

absl::Status Store::RunRead(Body body) {
  std::unique_ptr<Database> reader;
  if (const std::lock_guard lock(mutex_); !idle_readers_.empty()) {
    reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  if (reader == nullptr) {
    ASSIGN_OR_RETURN(reader, Database::OpenReadOnly(path_));
  }
  absl::Status status = reader->Transaction([&] { return body(*reader); });
  const std::lock_guard lock(mutex_);
  if (idle_readers_.size() < kMaxIdleReaders) idle_readers_.push_back(std::move(reader));
  return status;
}

// Whoever finds the connection free commits for all who are waiting.
absl::Status Store::RunWrite(Body body) noexcept {
  if (writer_ == nullptr) return absl::InternalError("This store is read-only.");
  PendingWrite write{body};
  std::unique_lock lock(mutex_);
  pending_.push_back(&write);
  committed_.wait(lock, [&] { return write.done || !writing_; });
  if (write.done) return write.status;

  writing_ = true;
  const std::vector<PendingWrite*> group = std::exchange(pending_, {});
  lock.unlock();
  const absl::Status status = writer_->Transaction([&] { return RunGroup(group); });
  TrimLog();
  lock.lock();
  for (PendingWrite* member : group) {
    member->status.Update(status);
    member->done = true;
  }
  writing_ = false;
  if (status.ok()) ++commits_;
  committed_.notify_all();
  return write.status;
}

// A member that fails is undone alone, unless SQLite has given up the whole transaction.
absl::Status Store::RunGroup(const std::vector<PendingWrite*>& group) {
  if (group.size() == 1) return group.front()->body(*writer_);
  for (PendingWrite* member : group) {
    RETURN_IF_ERROR(writer_->Run("SAVEPOINT member"));
    member->status = member->body(*writer_);
    if (!writer_->in_transaction()) {
      return member->status.ok() ? absl::InternalError("A write was lost.") : member->status;
    }
    if (!member->status.ok()) RETURN_IF_ERROR(writer_->Run("ROLLBACK TO member"));
    RETURN_IF_ERROR(writer_->Run("RELEASE member"));
  }
  return absl::OkStatus();
}

// SQLite starts its log afresh only at a moment with no readers, which a busy server may never
// have. This waits for those at work. A long one, such as a backup, puts it off until the log has
// grown.
void Store::TrimLog() {
  std::error_code missing;
  const std::uintmax_t bytes = std::filesystem::file_size(path_ + "-wal", missing);
  if (missing) return;
  trimmed_bytes_ = std::min(trimmed_bytes_, bytes);
  if (bytes < trimmed_bytes_ + kMaxLogGrowthBytes) return;
  trimmed_bytes_ = writer_->EmptyLog(kTrimPatience).ok() ? 0 : bytes;
}

std::uint64_t Store::AwaitCommit(std::uint64_t seen, std::chrono::milliseconds timeout) {
  std::unique_lock lock(mutex_);
  committed_.wait_for(lock, timeout, [&] { return commits_ != seen; });
  return commits_;
}

}  // namespace flyball
