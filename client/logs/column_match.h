// Where a log keeps each of a rig's signals.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/logs/log.h"
#include "control/rig/rig.h"

namespace flyball {

// The index of the column that holds `signal`. An exact header wins; letter case, punctuation and a
// unit are forgiven if just one column is left and its unit does not contradict the signal's.
absl::StatusOr<size_t> FindColumn(const std::string& file, const std::vector<LogColumn>& columns,
                                  const Signal& signal);

// A historian's export has a row for each tag and time in place of a column for each signal.
struct Tags {
  size_t name_column = 0;
  size_t value_column = 0;
  std::vector<LogColumn> names;  // Those in the first block, as if each were a column.
};

// Nothing unless the log has such columns, and several tags in `first`, its first block.
std::optional<Tags> FindTags(const std::vector<LogColumn>& columns, const LogBlock& first);

}  // namespace flyball
