#pragma once

#include <csignal>
#include <filesystem>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace flyball {

// Names in the home.
inline constexpr char kDatabaseFile[] = "flyball.db";
inline constexpr char kScratchFolder[] = "scratch";  // Emptied whenever a server starts.

// Asks a local server to leave as soon as it is idle.
inline constexpr int kMakeWaySignal = SIGUSR1;

// The right to write a home's database, which one process has at a time.
class HomeLock {
 public:
  // AlreadyExists if another process has it. Unless this is a local server, a local server that has
  // it is asked to make way first.
  static absl::StatusOr<HomeLock> Take(const std::filesystem::path& home, bool local);

  // Whether the home has been deleted or replaced.
  bool Lost() const;

  // True if no command is using the local server. New ones then wait until this process has ended.
  bool ShutOutClients();

 private:
  HomeLock(std::filesystem::path home, Descriptor file)
      : home_(std::move(home)), file_(std::move(file)) {}

  std::filesystem::path home_;
  Descriptor file_;
  Descriptor clients_;
};

}  // namespace flyball
