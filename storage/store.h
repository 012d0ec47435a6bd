// The server's database, shared by its threads. The other headers here hold the operations, as
// functions to call inside Read or Write.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "storage/reserve.h"
#include "storage/sqlite.h"

namespace flyball {

// Whether the same operation may succeed later, as when the disk is full.
inline bool IsTransient(const absl::Status& status) {
  return absl::IsResourceExhausted(status) || absl::IsUnavailable(status);
}

// Read and Write take a function that returns a Status or a StatusOr, call it with the `Database&`
// and any further arguments, and return its result.
class Store {
 public:
  // Creates the database if there is no file. One that has been emptied is DataLoss.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::string& path);
  // For another process than the one that writes.
  static std::unique_ptr<Store> OpenReadOnly(const std::string& path);

  // Sees one committed state, and neither waits for writers nor holds them up. Keep it short, since
  // the write-ahead log cannot shrink meanwhile.
  auto Read(auto&& body, auto&&... more) { return Call(&Store::RunRead, body, more...); }

  // All or nothing. Success means that it is on disk, and survives a crash or a power cut. Writes
  // that arrive together share one commit, so `body` may run on another caller's thread.
  auto Write(auto&& body, auto&&... more) { return Call(&Store::RunWrite, body, more...); }

  // As Write, for the little that must work on a full disk too: deleting, revoking and logging
  // those. `body` may be run twice.
  auto WriteUrgently(auto&& body, auto&&... more) {
    return Call(&Store::RunUrgentWrite, body, more...);
  }

  // Waits until the count of commits differs from `seen`, or for `timeout`, and returns the count.
  std::uint64_t AwaitCommit(std::uint64_t seen, std::chrono::milliseconds timeout);

  const std::string& path() const { return path_; }

 private:
  using Body = absl::FunctionRef<absl::Status(Database&)>;

  struct PendingWrite {
    Body body;
    absl::Status status;
    bool done = false;
  };

  explicit Store(std::string path) : path_(std::move(path)), reserve_(path_) {}

  template <typename Function, typename... More,
            typename Result = std::invoke_result_t<Function&, Database&, More&...>>
  Result Call(absl::Status (Store::*run)(Body), Function& function, More&... more) {
    Result result;
    const absl::Status status = (this->*run)([&](Database& db) {
      result = function(db, more...);
      if constexpr (std::is_same_v<Result, absl::Status>) {
        return result;
      } else {
        return result.status();
      }
    });
    if (!status.ok()) return status;
    return result;
  }

  absl::Status RunRead(Body body);
  // An exception, such as for want of memory, would leave all other writers waiting for ever.
  absl::Status RunWrite(Body body) noexcept;
  absl::Status RunUrgentWrite(Body body) noexcept;
  absl::Status RunGroup(const std::vector<PendingWrite*>& group, bool may_grow);
  // These four are for whoever has set `writing_`.
  absl::Status MakeRoom(bool may_grow);
  bool DiskIsFull();
  absl::Status Commit(Body body, bool disk_is_full);
  void TrimLog();

  const std::string path_;
  Reserve reserve_;
  std::unique_ptr<Database> writer_;  // It alone writes and checkpoints.
  std::uintmax_t trimmed_bytes_ = 0;  // The log's least size since the last try to empty it.

  std::mutex mutex_;
  std::condition_variable committed_;
  std::vector<PendingWrite*> pending_;
  bool writing_ = false;
  int urgent_ = 0;  // Urgent writes that are waiting, which go first.
  std::uint64_t commits_ = 0;
  std::vector<std::unique_ptr<Database>> idle_readers_;
};

}  // namespace flyball
