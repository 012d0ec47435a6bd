#include "client/cli/process.h"

#include <fcntl.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"

namespace flyball {
namespace {

constexpr int kStopSignals[] = {SIGINT, SIGTERM, SIGHUP};
sem_t interrupted;
std::atomic<std::time_t> first_signal_time = 0;

// `timeout` and impatient fingers send two signals at once, and the second must not end the
// program before it has stopped its run.
void OnSignal(int signal) {
  const std::time_t now = std::time(nullptr);
  if (std::time_t first = 0; first_signal_time.compare_exchange_strong(first, now)) {
    sem_post(&interrupted);
  } else if (now - first >= 2) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

std::stop_token StartCatching() {
  sem_init(&interrupted, 0, 0);
  std::stop_source source;
  std::thread([source] {
    while (sem_wait(&interrupted) != 0) {
    }
    source.request_stop();
  }).detach();
  struct sigaction action = {};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  for (const int signal : kStopSignals) {
    struct sigaction inherited = {};
    sigaction(signal, nullptr, &inherited);
    // Under nohup, a hang-up is no request to stop.
    if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
  // Unlike SIG_IGN, a handler is not passed on to children.
  action.sa_handler = [](int) {};
  sigaction(SIGPIPE, &action, nullptr);
  return source.get_token();
}

// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void Become(const Child::Options& options, char* const* words, pid_t parent) {
  setsid();
  if (!options.detached) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) _exit(1);
  }
  const int null = open("/dev/null", O_RDWR);
  dup2(options.input < 0 ? null : options.input, STDIN_FILENO);
  dup2(options.output < 0 ? null : options.output, STDOUT_FILENO);
  dup2(options.error < 0 ? null : options.error, STDERR_FILENO);
  closefrom(STDERR_FILENO + 1);
  execv(words[0], words);
  _exit(127);
}

}  // namespace

std::stop_token CatchInterrupts() {
  static const std::stop_token token = StartCatching();
  return token;
}

absl::StatusOr<std::string> SiblingProgram(const std::string& name) {
  std::error_code error;
  const std::string path =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename(name);
  if (access(path.c_str(), X_OK) == 0) return path;
  return absl::UnavailableError(
      absl::StrCat("This needs ", path, ", which is not there. Install or build ", name, "."));
}

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const Options& options) {
  std::vector<char*> words;
  for (const std::string& word : options.words) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid == 0) Become(options, words.data(), parent);
  if (pid < 0) {
    return absl::UnavailableError(
        absl::StrCat("Cannot start ", options.words[0], ": ", std::strerror(errno)));
  }
  return std::unique_ptr<Child>(new Child(pid, options.detached));
}

Child::~Child() {
  if (detached_ || Ended()) return;
  kill(pid_, SIGTERM);
  waitpid(pid_, nullptr, 0);
}

std::optional<int> Child::Ended() {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return status_;
}

}  // namespace flyball
