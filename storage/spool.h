#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/spool_file.h"
#include "storage/sqlite.h"

namespace flyball {

// A queue on disk, for each run, of the entries that await delivery. For any threads.
//
// An entry survives a crash or a power cut once Append has returned OK, and is offered until it is
// acknowledged. After a crash, some that were acknowledged may be offered again.
//
// A run that an earlier process left may be another server's. It counts towards the limit only once
// the server of the day has accepted it, and can be set aside so that it holds up no other.
class Spool {
 public:
  struct Entry {
    std::int64_t id = 0;
    std::string bytes;
  };
  struct Parcel {
    std::string run_key;
    std::string rig_file;  // Empty if the run was spooled in format 1.
    std::vector<Entry> entries;
  };

  // `rig_file` is kept with each run that begins from now on.
  static absl::StatusOr<std::unique_ptr<Spool>> Open(const std::string& path,
                                                     std::int64_t limit_bytes,
                                                     std::string rig_file);
  ~Spool();

  // Sentences, if the file was found damaged.
  const std::string& damage() const { return file_.damage; }

  // Fails if the limit is passed or the disk refuses, and then the caller must stop producing. The
  // entry is kept even so, in memory if need be, until the disk or a reader takes it.
  absl::Status Append(const std::string& run_key, std::string bytes);
  // Writes out what only memory holds, and reports as Append does.
  absl::Status Flush();

  // Waits for the first entries of the oldest run that is not set aside, and gives at least one and
  // about `max_bytes`. None after `stop`.
  absl::StatusOr<Parcel> Oldest(std::int64_t max_bytes, const std::stop_token& stop);
  // Drops the entries of a parcel that Oldest gave.
  void Acknowledge(const Parcel& parcel);

  void Accept(const std::string& run_key);
  void SetAside(const std::string& run_key);
  // Offers the runs that were set aside again.
  void Reconsider();

  // Of the entries that are neither acknowledged nor set aside.
  std::int64_t bytes() const;

 private:
  enum class Standing { kFound, kAccepted, kSetAside };

  struct Queue {
    SpooledRun run;
    Standing standing = Standing::kFound;
    bool on_disk = true;  // Its row of `runs` is.
    std::deque<Entry> unwritten;
    std::int64_t acknowledged = 0;  // The ids up to which entries are.
    std::int64_t deleted = 0;

    bool waiting() const { return run.bytes > 0 && standing != Standing::kSetAside; }
    bool changed() const { return !unwritten.empty() || deleted < acknowledged; }
  };

  Spool(SpoolFile file, std::int64_t limit_bytes, std::string rig_file);
  Queue& QueueOf(const std::string& run_key);
  absl::Status Write(const Queue& queue);
  absl::Status FlushLocked(const Queue* growing);

  const SpoolFile file_;
  const std::int64_t limit_bytes_;
  const std::string rig_file_;
  mutable std::mutex mutex_;
  std::condition_variable_any appended_;
  std::list<Queue> queues_;  // Oldest first.
  std::int64_t last_id_;
};

}  // namespace flyball
