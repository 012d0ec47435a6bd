#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/sqlite.h"

namespace flyball {

// A queue on disk of entries that await delivery. For any threads.
//
// An entry survives a crash or a power cut once Append has returned OK, and is offered until it is
// acknowledged. After a crash, some that were acknowledged may be offered again.
class Spool {
 public:
  struct Entry {
    std::int64_t id = 0;
    std::string bytes;
  };

  static absl::StatusOr<std::unique_ptr<Spool>> Open(const std::string& path,
                                                     std::int64_t limit_bytes);
  ~Spool();

  // Fails if the limit is passed or the disk refuses, and then the caller must stop producing. The
  // entry is kept even so, in memory if need be, until the disk or a reader takes it.
  absl::Status Append(std::string bytes);
  // Writes out what only memory holds, and reports as Append does.
  absl::Status Flush();

  // Waits for the oldest entries, and gives at least one and about `max_bytes`. None after `stop`.
  absl::StatusOr<std::vector<Entry>> Oldest(std::int64_t max_bytes, const std::stop_token& stop);
  // Drops the entries up to and including `id`.
  void Acknowledge(std::int64_t id);

  // Of the entries that are not acknowledged.
  std::int64_t bytes() const;

 private:
  Spool(std::unique_ptr<Database> database, std::int64_t limit_bytes)
      : database_(std::move(database)), limit_bytes_(limit_bytes) {}
  absl::Status FlushLocked();

  const std::unique_ptr<Database> database_;
  const std::int64_t limit_bytes_;
  mutable std::mutex mutex_;
  std::condition_variable_any appended_;
  std::deque<Entry> unwritten_;
  std::deque<std::pair<std::int64_t, std::int64_t>> offered_;  // Ids and sizes, from Oldest.
  std::int64_t last_id_ = 0;
  std::int64_t acknowledged_ = 0;
  std::int64_t deleted_ = 0;
  std::int64_t bytes_ = 0;
};

}  // namespace flyball
