#include "proto/local_server.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "control/rig/exit_status.h"
#include "control/rig/status.h"
#include "proto/file.h"
#include "proto/home.h"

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

// So that the command exits as the server did.
absl::StatusCode CodeOfExit(int wait_status) {
  for (const auto code :
       {absl::StatusCode::kInvalidArgument, absl::StatusCode::kFailedPrecondition}) {
    if (WEXITSTATUS(wait_status) == ExitStatus({code, ""})) return code;
  }
  return absl::StatusCode::kUnavailable;
}

// `flyball-server --local` detaches itself, and exits with 0 once it listens or finds that another
// server has the home. Otherwise it says why on its standard error.
absl::Status Launch(const std::filesystem::path& program) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return FileError("start", program.string());
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, writing.get(), STDERR_FILENO);
  std::string name = program, flag = "--local";
  const std::array<char*, 3> arguments{name.data(), flag.data(), nullptr};
  pid_t child = 0;
  errno = posix_spawn(&child, name.c_str(), &actions, nullptr, arguments.data(), environ);
  const absl::Status spawned = errno == 0 ? absl::OkStatus() : FileError("start", name);
  posix_spawn_file_actions_destroy(&actions);
  RETURN_IF_ERROR(spawned);
  writing = Descriptor();
  int ending = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &ending, 0));
  if (ending == 0) return absl::OkStatus();

  std::array<char, 4096> complaint{};
  TEMP_FAILURE_RETRY(read(reading.get(), complaint.data(), complaint.size() - 1));
  return {CodeOfExit(ending), absl::StrCat("The local server cannot start. ",
                                           absl::StripAsciiWhitespace(complaint.data()))};
}

}  // namespace

absl::StatusOr<std::string> EnsureLocalServer(const std::filesystem::path& program) {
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
      RETURN_IF_ERROR(Launch(program));
    } else {
      absl::SleepFor(kRetryInterval);
    }
  }
  return absl::StrCat("unix:", socket.string());
}

}  // namespace flyball
