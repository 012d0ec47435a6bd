// A historian's export, which has a row for each tag and time in place of a column for each signal.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "client/logs/log.h"

namespace flyball {

struct Tags {
  size_t name_column = 0;
  size_t value_column = 0;
  std::vector<LogColumn> names;  // Those in the first block, as if each were a column.
};

// Nothing unless the log has such columns, and several tags in `first`, its first block.
std::optional<Tags> FindTags(const Log& log, const LogBlock& first);

}  // namespace flyball
