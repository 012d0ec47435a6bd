#include "storage/store.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "control/rig/status.h"
#include "storage/schema.h"

namespace flyball {
namespace {

constexpr std::size_t kMaxIdleReaders = 8;
constexpr std::uintmax_t kMaxLogGrowthBytes = 64 << 20;
constexpr std::chrono::milliseconds kTrimPatience(250);

// A database gets its name only once it is whole, so a file of that name is never a new one.
absl::StatusOr<std::unique_ptr<Database>> OpenOrCreate(const std::string& path) {
  if (std::error_code error; !std::filesystem::exists(path, error) && !error) {
    const std::string draft = path + ".new";
    RemoveDatabase(draft);
    RETURN_IF_ERROR(Database::Open(draft, StoreSchema()).status());
    RETURN_IF_ERROR(MoveDatabase(draft, path));
  }
  if (IsEmptied(path)) {
    return absl::DataLossError(absl::StrCat(
        path,
        " is empty, so the history that it held is lost. To begin a new one, remove the file."));
  }
  return Database::Open(path, StoreSchema());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::string& path) {
  std::unique_ptr<Store> store(new Store(path));
  if (store->reserve_.DiskIsFull()) store->reserve_.Release();
  absl::StatusOr<std::unique_ptr<Database>> opened = OpenOrCreate(path);
  store->reserve_.Hold();
  if (absl::IsDataLoss(opened.status())) {
    return absl::DataLossError(absl::StrCat(
        opened.status().message(), " `flyball server restore` puts a backup in its place."));
  }
  ASSIGN_OR_RETURN(store->writer_, std::move(opened));
  // The cache holds a whole group of writes, which would otherwise spill to the log page by page.
  RETURN_IF_ERROR(store->writer_->Script("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16384"));
  return store;
}

std::unique_ptr<Store> Store::OpenReadOnly(const std::string& path) {
  return std::unique_ptr<Store>(new Store(path));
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
  committed_.wait(lock, [&] { return write.done || (!writing_ && urgent_ == 0); });
  if (write.done) return write.status;

  writing_ = true;
  const std::vector<PendingWrite*> group = std::exchange(pending_, {});
  lock.unlock();
  const bool full = DiskIsFull();
  const absl::Status status = Commit([&](Database&) { return RunGroup(group, !full); }, full);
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

absl::Status Store::RunUrgentWrite(Body body) noexcept {
  if (writer_ == nullptr) return absl::InternalError("This store is read-only.");
  std::unique_lock lock(mutex_);
  ++urgent_;
  committed_.wait(lock, [&] { return !writing_; });
  --urgent_;
  writing_ = true;
  lock.unlock();
  const auto write = [&](Database& db) {
    RETURN_IF_ERROR(body(db));
    return MakeRoom(true);
  };
  absl::Status status = Commit(write, DiskIsFull());
  // A quota does not show as a full disk.
  if (IsTransient(status)) status = Commit(write, true);
  lock.lock();
  writing_ = false;
  if (status.ok()) ++commits_;
  committed_.notify_all();
  return status;
}

// The file grows before the commit, so that emptying the log never needs room.
absl::Status Store::MakeRoom(bool may_grow) {
  ASSIGN_OR_RETURN(const std::int64_t pages, writer_->Integer("PRAGMA page_count"));
  ASSIGN_OR_RETURN(const std::int64_t page_bytes, writer_->Integer("PRAGMA page_size"));
  if (reserve_.Fit(pages * page_bytes, may_grow)) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      path_, ": the disk is full. Free some space, or `flyball delete` what you no longer need."));
}

// The room that the log takes can be had back.
bool Store::DiskIsFull() {
  if (!reserve_.DiskIsFull()) return false;
  writer_->EmptyLog(kTrimPatience).IgnoreError();
  return reserve_.DiskIsFull();
}

// On a full disk, the log borrows the reserve for the length of one commit.
absl::Status Store::Commit(Body body, bool disk_is_full) {
  if (disk_is_full) reserve_.Release();
  absl::Status status = writer_->Transaction([&] { return body(*writer_); });
  if (disk_is_full || IsTransient(status)) writer_->EmptyLog(kTrimPatience).IgnoreError();
  TrimLog();
  reserve_.Hold();
  return status;
}

// A member that fails is undone alone, unless SQLite has given up the whole transaction.
absl::Status Store::RunGroup(const std::vector<PendingWrite*>& group, bool may_grow) {
  const auto run = [&](const PendingWrite* member) {
    RETURN_IF_ERROR(member->body(*writer_));
    return MakeRoom(may_grow);
  };
  if (group.size() == 1) return run(group.front());
  for (PendingWrite* member : group) {
    RETURN_IF_ERROR(writer_->Run("SAVEPOINT member"));
    member->status = run(member);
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
