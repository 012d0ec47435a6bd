#pragma once

#include <optional>
#include <string>

#include "gateway/instant.h"

namespace flyball {

// Notices other programs opening a serial port, which no lock keeps root from doing.
class IntruderWatch {
 public:
  IntruderWatch() = default;
  IntruderWatch(const IntruderWatch&) = delete;
  ~IntruderWatch();

  // Call it once the port is open.
  void Start(const std::string& device) noexcept;
  // Whether one has had the port open for writing, or keeps it open. A brief look by one that only
  // reads, as when another gateway tries the lock, does not count.
  bool Seen() noexcept;
  // Forgets those that have left.
  void Forgive() noexcept;

 private:
  int events_ = -1;  // An inotify instance.
  int watch_ = -1;
  bool seen_ = false;
  std::optional<Instant> open_since_;
};

}  // namespace flyball
