#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "control/rig/status.h"

namespace flyball {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

absl::Status FileError(std::string_view action, std::string_view path) {
  const int error = errno;
  absl::StatusCode code = absl::StatusCode::kInvalidArgument;
  if (error == ENOENT) code = absl::StatusCode::kNotFound;
  if (error == ENOSPC || error == EDQUOT) code = absl::StatusCode::kResourceExhausted;
  if (error == EIO) code = absl::StatusCode::kInternal;
  return {code, absl::StrCat("Cannot ", std::string(action), " ", std::string(path), ": ",
                             std::generic_category().message(error), ".")};
}

absl::StatusOr<std::string> ReadFile(const std::string& path, std::size_t max_bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return FileError("read", path);
  std::string bytes;
  std::array<char, 1 << 16> buffer;
  while (bytes.size() <= max_bytes) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.get(), buffer.data(), buffer.size()));
    if (count < 0) return FileError("read", path);
    if (count == 0) return bytes;
    bytes.append(buffer.data(), count);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(path, " is larger than the ", max_bytes, " bytes that such a file may have."));
}

bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (count < 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

absl::StatusOr<AtomicFile> AtomicFile::Create(const std::string& path, int mode) {
  AtomicFile file;
  file.path_ = path;
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::status(path, ignored);
  if (exists(status) && !is_regular_file(status)) {
    file.file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    // Replaces what a symbolic link points to, and not the link.
    if (exists(status)) {
      file.path_ = std::filesystem::canonical(path, ignored);
      mode &= static_cast<int>(status.permissions());  // A private file stays so.
    }
    file.draft_ = absl::StrCat(file.path_, ".", RandomHex(4), ".part");
    file.file_ =
        Descriptor(open(file.draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  }
  if (!file.file_) return FileError("write", path);
  return file;
}

AtomicFile::~AtomicFile() {
  if (file_ && !draft_.empty()) unlink(draft_.c_str());
}

absl::Status AtomicFile::Write(std::string_view bytes) {
  return WriteAll(file_.get(), bytes) ? absl::OkStatus() : FileError("write", path_);
}

absl::Status AtomicFile::Commit() {
  if (!draft_.empty() && (fsync(file_.get()) != 0 || rename(draft_.c_str(), path_.c_str()) != 0)) {
    return FileError("write", path_);
  }
  file_ = Descriptor();
  // The new name is on disk only once its folder is. Not every folder can be opened or synced.
  const std::filesystem::path folder = std::filesystem::path(path_).replace_filename(".");
  if (!draft_.empty()) fsync(Descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC)).get());
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, std::string_view bytes, int mode) {
  absl::StatusOr<AtomicFile> file = AtomicFile::Create(path, mode);
  RETURN_IF_ERROR(file.status());
  RETURN_IF_ERROR(file->Write(bytes));
  return file->Commit();
}

}  // namespace flyball
