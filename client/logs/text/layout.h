// Everything that the first rows of a text log tell about the rest.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/logs/log.h"
#include "client/logs/text/formats.h"
#include "client/logs/text/rows.h"

namespace flyball {

struct Layout {
  int64_t header_line = 0;  // 0 if there is none.
  int64_t first_line = 0;   // Of the data.
  std::vector<LogColumn> columns;
  std::vector<ColumnFormat> formats;

  size_t least_cells = 0;  // A row with fewer has lost some.
  size_t usual_cells = 0;  // With the empty ones at the end.
  size_t usual_values = 0;
  // The first cells of the preamble's rows, which come again if a logger restarts.
  std::set<std::string, std::less<>> preamble_keys;
  std::vector<std::string> header_cells;

  // The columns that complete the first time of day.
  std::optional<size_t> time_of_day;
  std::optional<size_t> date;
  std::optional<size_t> milliseconds;
};

absl::StatusOr<Layout> DetectLayout(const std::string& name, const RowReader& rows,
                                    const LogOptions& options);

}  // namespace flyball
