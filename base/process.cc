#include "base/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "absl/strings/str_cat.h"

namespace flyball {
namespace {

// Runs between fork and exec, where only async-signal-safe calls are allowed.
[[noreturn]] void Become(const Child::Options& options, const std::array<int, 3>& held,
                         char* const* words, pid_t parent) {
  if (options.last_signal == 0) {
    setsid();
  } else {
    setpgid(0, 0);  // Linux weighs priorities only within a session.
    prctl(PR_SET_PDEATHSIG, options.last_signal);
    if (getppid() != parent) _exit(1);
  }
  const int null = open("/dev/null", O_RDWR);
  for (int number = 0; const auto stream : {options.input, options.output, options.errors}) {
    if (stream != Child::kShared) dup2(stream == Child::kHeld ? held[number] : null, number);
    ++number;
  }
  closefrom(STDERR_FILENO + 1);
  execv(options.program.c_str(), words);
  _exit(127);
}

}  // namespace

absl::StatusOr<std::string> SiblingProgram(const std::string& name) {
  std::error_code error;
  const std::string path =
      std::filesystem::read_symlink("/proc/self/exe", error).replace_filename(name);
  if (access(path.c_str(), X_OK) == 0) return path;
  return absl::UnavailableError(
      absl::StrCat("This needs ", path, ", which is not there. Install or build ", name, "."));
}

absl::StatusOr<std::unique_ptr<Child>> Child::Start(const Options& options) {
  std::unique_ptr<Child> child(new Child(options.last_signal));
  std::array<int, 2> input = {-1, -1}, output = {-1, -1};
  const bool piped = pipe2(input.data(), O_CLOEXEC) == 0 && pipe2(output.data(), O_CLOEXEC) == 0;
  const Descriptor its_input(input[0]), its_output(output[1]);
  child->input_ = Descriptor(input[1]);
  child->output_ = Descriptor(output[0]);
  // Unlike a pipe, this never makes the program wait for a reader.
  child->errors_ = Descriptor(memfd_create("errors", MFD_CLOEXEC));

  std::vector<char*> words = {const_cast<char*>(options.program.c_str())};
  for (const std::string& word : options.arguments)
    words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  const pid_t parent = getpid();
  if (piped && child->errors_) child->pid_ = fork();
  if (child->pid_ < 0) return FileError("start", options.program);
  if (child->pid_ > 0) return child;
  Become(options, {its_input.get(), its_output.get(), child->errors_.get()}, words.data(), parent);
}

std::string Child::Errors() const {
  return ReadFile(absl::StrCat("/proc/self/fd/", errors_.get()), 1 << 20).value_or("");
}

std::optional<int> Child::Ended() {
  Reap(WNOHANG);
  return status_;
}

int Child::Wait() {
  Reap(0);
  return status_.value_or(1);
}

std::optional<int> Child::End() {
  if (pid_ < 0 || Ended() || last_signal_ == 0) return status_;
  kill(pid_, last_signal_);
  return Wait();
}

void Child::Reap(int flags) {
  if (int status = 0; !status_ && TEMP_FAILURE_RETRY(waitpid(pid_, &status, flags)) == pid_)
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace flyball
