#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "flyball/v1/runs.pb.h"
#include "storage/items.h"

namespace flyball {

// One watcher's place in a run. Updates come from the store, so a watcher costs ingestion nothing.
class RunFeed {
 public:
  RunFeed(ItemKey key, const v1::WatchRunRequest& request)
      : key_(key), backlog_(request.backlog()), omit_samples_(request.omit_samples()) {}

  // What has happened since the last call. The update's run has ended only in the last update.
  absl::StatusOr<v1::RunUpdate> Next(Database& db);

 private:
  const ItemKey key_;
  const std::int64_t backlog_;
  const bool omit_samples_;
  std::optional<std::int64_t> next_row_;
  std::int64_t last_event_ = 0;
};

}  // namespace flyball
