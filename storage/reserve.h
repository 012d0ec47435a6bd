#pragma once

#include <cstdint>
#include <string>

#include "base/file.h"

namespace flyball {

// The disk space that a database holds before it needs it. One part is a file beside it, which the
// log can have when the disk is full. That outlasts the process, since a server may have to start
// on a full disk. The other part is at the end of the database's own file.
class Reserve {
 public:
  explicit Reserve(const std::string& database)
      : database_(database), path_(database + "-reserve") {}

  // Takes as much as it can get of what the file beside the database is missing.
  void Hold();
  void Release();

  // Whether the database's file has this size, once it has been extended if it `may_grow`.
  bool Fit(std::int64_t bytes, bool may_grow);

  // Whether the disk has less room left than Hold takes.
  bool DiskIsFull() const;

 private:
  const std::string database_;
  const std::string path_;
  // Close the database first: closing any descriptor of a file drops the process's locks on it.
  Descriptor database_file_;
  bool whole_ = false;
};

}  // namespace flyball
