#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace flyball {

// From the first call on, SIGINT, SIGTERM and SIGHUP request a stop on this token in place of
// ending the program. Another, two seconds later, ends it. Nor does a closed pipe end it any more.
std::stop_token CatchInterrupts();

// Another of Flyball's programs, which live beside this one.
absl::StatusOr<std::string> SiblingProgram(const std::string& name);

// A program that runs in a session of its own, so that the terminal's Ctrl-C does not reach it,
// and that inherits no descriptor but those named here.
class Child {
 public:
  struct Options {
    std::vector<std::string> words;  // The program's path, then its arguments.
    int input = -1;                  // -1 means /dev/null.
    int output = -1;
    int error = -1;
    // Unless detached, it gets SIGTERM when the Child is destroyed or the starting thread dies.
    bool detached = false;
  };

  static absl::StatusOr<std::unique_ptr<Child>> Start(const Options& options);
  Child(const Child&) = delete;
  ~Child();

  // Its exit status, or 128 plus the signal, once it has ended.
  std::optional<int> Ended();

 private:
  Child(pid_t pid, bool detached) : pid_(pid), detached_(detached) {}

  const pid_t pid_;
  const bool detached_;
  std::optional<int> status_;
};

}  // namespace flyball
