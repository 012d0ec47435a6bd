#pragma once

#include <string>
#include <utility>

namespace flyball {

// A file that holds disk space back from everyone, so that the database's log can have it when the
// disk is full. It outlasts the process, since a server may have to start on a full disk.
class Reserve {
 public:
  explicit Reserve(std::string path) : path_(std::move(path)) {}

  // Takes as much as it can get of what is missing.
  void Hold();
  void Release();

  // Whether the disk has less room left than the reserve's own size.
  bool DiskIsFull() const;

 private:
  std::string path_;
  bool whole_ = false;
};

}  // namespace flyball
