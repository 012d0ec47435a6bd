#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace flyball {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_;
};

// "Cannot ACTION PATH: " and what errno says. A fault of the path is InvalidArgument or NotFound.
absl::Status FileError(std::string_view action, std::string_view path);

absl::StatusOr<std::string> ReadFile(const std::string& path, std::size_t max_bytes);

// False, with errno set, on failure.
bool WriteAll(int descriptor, std::string_view bytes);

// A file that appears under its name only once it is complete and on disk. A device or a pipe is
// written to directly.
class AtomicFile {
 public:
  static absl::StatusOr<AtomicFile> Create(const std::string& path, int mode = 0666);
  AtomicFile(AtomicFile&&) = default;
  ~AtomicFile();

  absl::Status Write(std::string_view bytes);
  absl::Status Commit();

 private:
  AtomicFile() = default;

  std::string path_;
  std::string draft_;
  Descriptor file_;
};

absl::Status WriteFile(const std::string& path, std::string_view bytes, int mode = 0666);

}  // namespace flyball
