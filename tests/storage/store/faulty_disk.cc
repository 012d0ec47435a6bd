#include "tests/storage/store/faulty_disk.h"

#include <filesystem>
#include <fstream>
#include <sstream>

namespace flyball {
namespace {

constexpr std::size_t kSectorBytes = 4096;

FaultyDisk* disk = nullptr;

std::string Contents(const std::string& name) {
  std::ostringstream bytes;
  bytes << std::ifstream(name, std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace

FaultyDisk::FaultyDisk() : real_(sqlite3_vfs_find(nullptr)), vfs_(*real_) {
  disk = this;
  vfs_.zName = "faulty";
  vfs_.xOpen = Open;
  vfs_.xDelete = Delete;
  sqlite3_vfs_register(&vfs_, 1);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&vfs_);
  sqlite3_vfs_register(real_, 1);
}

int FaultyDisk::Open(sqlite3_vfs*, const char* name, sqlite3_file* file, int flags,
                     int* out_flags) {
  const int code = disk->real_->xOpen(disk->real_, name, file, flags, out_flags);
  if (code != SQLITE_OK || name == nullptr) return code;
  if (!disk->files_.contains(name)) disk->files_[name].synced = Contents(name);
  Handle& handle = disk->handles_[file] = {name, file->pMethods, *file->pMethods};
  handle.methods.xWrite = WriteTo;
  handle.methods.xSync = Sync;
  file->pMethods = &handle.methods;
  return code;
}

int FaultyDisk::Delete(sqlite3_vfs*, const char* name, int sync_folder) {
  if (disk->budget_ < 0) return SQLITE_IOERR_DELETE;
  disk->files_.erase(name);
  return disk->real_->xDelete(disk->real_, name, sync_folder);
}

int FaultyDisk::WriteTo(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  if (--disk->budget_ < 0) return disk->error_;
  const Handle& handle = disk->handles_.at(file);
  disk->files_[handle.name].unsynced.push_back(
      {offset, std::string(static_cast<const char*>(data), size)});
  return handle.real->xWrite(file, data, size, offset);
}

int FaultyDisk::Sync(sqlite3_file* file, int) {
  if (--disk->budget_ < 0) return disk->error_;
  const std::string& name = disk->handles_.at(file).name;
  if (disk->honest_) disk->files_[name] = {Contents(name), {}};
  return SQLITE_OK;
}

void FaultyDisk::LosePower(Random& random, double survival) {
  for (auto& [name, file] : files_) {
    std::ofstream out(name, std::ios::binary | std::ios::trunc);
    out << file.synced;
    for (const Write& write : file.unsynced) {
      for (std::size_t done = 0; done < write.bytes.size(); done += kSectorBytes) {
        if (random.Uniform() >= survival) continue;
        out.seekp(static_cast<std::streamoff>(write.offset + done));
        out << write.bytes.substr(done, kSectorBytes);
      }
    }
    std::filesystem::remove(name + "-shm");
  }
  files_.clear();
  Mend();
}

}  // namespace flyball
