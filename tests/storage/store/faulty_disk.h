#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "control/rig/random.h"

namespace flyball {

// While it exists, SQLite's files are on a disk that can fill up or lose power. Open them after it,
// close them before it goes, and use them from one thread.
class FaultyDisk {
 public:
  FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  ~FaultyDisk();

  // After this many more writes and syncs, every one fails with `error`.
  void FailAfter(std::int64_t operations, int error) {
    budget_ = operations;
    error_ = error;
  }
  void Mend() { budget_ = std::numeric_limits<std::int64_t>::max(); }
  // Makes syncs do nothing, as a disk that lies would.
  void IgnoreSyncs() { honest_ = false; }

  // With the files closed: leaves in each what had been synced, and each sector written since then
  // with the probability `survival`.
  void LosePower(Random& random, double survival);

 private:
  struct Write {
    std::int64_t offset;
    std::string bytes;
  };
  struct File {
    std::string synced;
    std::vector<Write> unsynced;
  };

  static int Open(sqlite3_vfs*, const char* name, sqlite3_file* file, int flags, int* out_flags);
  static int Delete(sqlite3_vfs*, const char* name, int sync_folder);
  static int WriteTo(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset);
  static int Sync(sqlite3_file* file, int flags);

  sqlite3_vfs* const real_;
  sqlite3_vfs vfs_;
  // For each open file: its name, and its real methods beside ours.
  struct Handle {
    std::string name;
    const sqlite3_io_methods* real;
    sqlite3_io_methods methods;
  };
  std::map<sqlite3_file*, Handle> handles_;
  std::map<std::string, File> files_;
  std::int64_t budget_ = std::numeric_limits<std::int64_t>::max();
  int error_ = SQLITE_IOERR;
  bool honest_ = true;
};

}  // namespace flyball
