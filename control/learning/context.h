#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "absl/status/status.h"

namespace flyball {

struct Progress {
  std::string stage;    // Such as "fitting the twin".
  double fraction = 0;  // Of that stage.
};

// How long work is watched and stopped. Results never depend on `threads`.
struct Context {
  std::stop_token stop;
  std::function<void(const Progress&)> progress;  // Called on the calling thread only.
  int threads = 0;                                // 0 means every core.

  // Reports progress, and returns Cancelled once a stop has been requested.
  absl::Status Checkpoint(std::string stage, double fraction) const {
    if (stop.stop_requested()) return absl::CancelledError("Training was cancelled.");
    if (progress) progress({std::move(stage), fraction});
    return absl::OkStatus();
  }
};

}  // namespace flyball
