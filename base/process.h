#pragma once

#include <sys/types.h>

#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/file.h"

namespace flyball {

// Another of Flyball's programs, which live beside this one.
absl::StatusOr<std::string> SiblingProgram(const std::string& name);

// A program that the terminal's Ctrl-C does not reach, and that inherits only its three streams.
class Child {
 public:
  enum Stream {
    kNull,
    kShared,  // This process's own.
    kHeld,    // The other end is the Child's.
  };

  struct Options {
    std::string program;  // Its path.
    std::vector<std::string> arguments;
    Stream input = kNull, output = kNull, errors = kNull;
    // Sent when the Child is destroyed or the starting thread dies. With 0 the program lives on.
    int last_signal = SIGTERM;
  };

  static absl::StatusOr<std::unique_ptr<Child>> Start(const Options& options);
  ~Child() { End(); }

  pid_t pid() const { return pid_; }
  int output() const { return output_.get(); }
  void CloseInput() { input_ = Descriptor(); }
  std::string Errors() const;

  // Each gives the exit status, or 128 plus the signal that ended the program.
  std::optional<int> Ended();
  int Wait();
  std::optional<int> End();  // After sending the last signal.

 private:
  explicit Child(int last_signal) : last_signal_(last_signal) {}
  void Reap(int flags);

  const int last_signal_;
  pid_t pid_ = -1;
  Descriptor input_, output_, errors_;
  std::optional<int> status_;
};

}  // namespace flyball
