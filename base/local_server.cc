#include "base/local_server.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "base/process.h"
#include "control/rig/exit_status.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr std::chrono::seconds kStartTimeout(60);
constexpr absl::Duration kRetryInterval = absl::Milliseconds(20);

bool Answers(const std::filesystem::path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  ShortSocketPath(path).copy(address.sun_path, sizeof(address.sun_path) - 1);
  const Descriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0 ||
         errno == EAGAIN;
}

// `flyball-server --local` detaches itself, and exits with 0 once it listens or finds that another
// server has the home. Otherwise it says why on its standard error.
absl::Status Launch() {
  ASSIGN_OR_RETURN(const std::string program, SiblingProgram("flyball-server"));
  ASSIGN_OR_RETURN(const auto server, Child::Start({.program = program,
                                                    .arguments = {"--local"},
                                                    .errors = Child::kHeld,
                                                    .last_signal = 0}));
  if (server->Wait() == 0) return absl::OkStatus();
  return ErrorOfExit(server->Wait(), absl::StrCat("The local server cannot start. ",
                                                  absl::StripAsciiWhitespace(server->Errors())));
}

}  // namespace

absl::StatusOr<std::string> EnsureLocalServer() {
  ASSIGN_OR_RETURN(const std::filesystem::path home, FlyballHome());
  // Held until this process ends. It waits for a server that is just leaving.
  static const int lock = open((home / kClientsLock).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_SH)) != 0) {
    return FileError("use", (home / kClientsLock).string());
  }
  const std::filesystem::path socket = home / kServerSocket;
  const auto deadline = std::chrono::steady_clock::now() + kStartTimeout;
  for (int attempt = 0; !Answers(socket); ++attempt) {
    if (std::chrono::steady_clock::now() > deadline) {
      return absl::UnavailableError(absl::StrCat("The local server does not answer. See ",
                                                 (home / kServerLog).string(), "."));
    }
    // Most attempts only wait, for a server that another command is starting.
    if (attempt % 50 == 0) {
      RETURN_IF_ERROR(Launch());
    } else {
      absl::SleepFor(kRetryInterval);
    }
  }
  return absl::StrCat("unix:", socket.string());
}

}  // namespace flyball
