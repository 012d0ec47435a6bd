#include "storage/reserve.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

namespace flyball {
namespace {

// About twice the log that one step of PurgeSamples can write.
constexpr off_t kReserveBytes = 8 << 20;
constexpr off_t kReserveStepBytes = 256 << 10;

}  // namespace

void Reserve::Hold() {
  if (whole_) return;
  const Descriptor file(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!file) return;
  off_t held = lseek(file.get(), 0, SEEK_END);
  while (held < kReserveBytes && posix_fallocate(file.get(), held, kReserveStepBytes) == 0) {
    held += kReserveStepBytes;
  }
  whole_ = held >= kReserveBytes;
}

void Reserve::Release() {
  std::error_code ignored;
  std::filesystem::resize_file(path_, 0, ignored);
  whole_ = false;
}

// SQLite's own size hint writes to every block, which slows ingestion by a fifth.
bool Reserve::Fit(std::int64_t bytes, bool may_grow) {
  if (!database_file_) database_file_ = Descriptor(open(database_.c_str(), O_RDWR | O_CLOEXEC));
  const off_t size = lseek(database_file_.get(), 0, SEEK_END);
  return bytes <= size ||
         (may_grow && posix_fallocate(database_file_.get(), size, bytes - size) == 0);
}

bool Reserve::DiskIsFull() const {
  std::error_code ignored;
  const std::filesystem::space_info disk = std::filesystem::space(path_, ignored);
  // A file system with no limit gives zeros.
  return disk.capacity > 0 && disk.available < kReserveBytes;
}

}  // namespace flyball
