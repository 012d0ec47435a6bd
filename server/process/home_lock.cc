#include "server/process/home_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/home.h"
#include "server/process/log.h"

namespace flyball {
namespace {

constexpr char kLockFile[] = "server.lock";
constexpr std::chrono::seconds kPatience(30);
// For a server that has just been killed, or is shutting down.
constexpr std::chrono::seconds kGrace(2);

// A record lock, since the kernel tells who holds one. Its length tells the kind of server.
constexpr off_t kLastingLength = 1;
constexpr off_t kLocalLength = 2;

}  // namespace

absl::StatusOr<HomeLock> HomeLock::Take(const std::filesystem::path& home, bool local) {
  const std::string path = home / kLockFile;
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) return FileError("use", path);
  const auto start = std::chrono::steady_clock::now();
  for (pid_t asked = 0;; absl::SleepFor(absl::Milliseconds(20))) {
    struct flock lock {
      .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = local ? kLocalLength : kLastingLength
    };
    if (fcntl(file.get(), F_SETLK, &lock) == 0) return HomeLock(home, std::move(file));
    if ((errno != EACCES && errno != EAGAIN) || fcntl(file.get(), F_GETLK, &lock) != 0) {
      return FileError("lock", path);
    }
    if (lock.l_type == F_UNLCK) continue;
    const bool yields = lock.l_len == kLocalLength && lock.l_pid > 0;
    if (local || std::chrono::steady_clock::now() - start > (yields ? kPatience : kGrace)) {
      return absl::AlreadyExistsError(
          absl::StrCat("Another server (process ", lock.l_pid, ") is at work in ", home.string(),
                       ". End it, or set FLYBALL_HOME to another folder."));
    }
    if (yields && std::exchange(asked, lock.l_pid) != lock.l_pid) {
      Log("waiting", {{"for", "the local server to finish its work"}});
      kill(lock.l_pid, kMakeWaySignal);
    }
  }
}

bool HomeLock::Lost() const {
  struct stat held {};
  struct stat named {};
  return fstat(file_.get(), &held) == 0 &&
         (stat((home_ / kLockFile).c_str(), &named) != 0 || named.st_ino != held.st_ino);
}

bool HomeLock::ShutOutClients() {
  clients_ = Descriptor(open((home_ / kClientsLock).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  return flock(clients_.get(), LOCK_EX | LOCK_NB) == 0;
}

}  // namespace flyball
