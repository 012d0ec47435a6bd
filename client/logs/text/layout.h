// Everything that the first rows of a text log tell about the rest.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "client/logs/log.h"
#include "client/logs/text/cell.h"
#include "client/logs/text/rows.h"

namespace flyball {

// What a column holds, and how it is written.
struct ColumnFormat {
  CellKind kind = CellKind::kEmpty;
  char decimal = 0;      // 0 while the file has shown only whole numbers.
  bool grouped = false;  // The other mark may stand alone between thousands, as in 1,200.
  std::string unit;      // May follow each number.

  // The columns that complete a time of day.
  std::optional<size_t> date;
  std::optional<size_t> milliseconds;
};

struct Layout {
  int64_t header_line = 0;  // 0 if there is none.
  int64_t first_line = 0;   // Of the data.
  std::vector<LogColumn> columns;
  std::vector<ColumnFormat> formats;

  std::vector<size_t> core;  // The columns in which a typical row has values.
  size_t usual_cells = 0;    // With the empty ones at the end.
  // The first cells of the preamble's rows, which come again if a logger restarts.
  std::set<std::string, std::less<>> preamble_keys;
  std::vector<std::string> header_cells;
};

absl::StatusOr<Layout> DetectLayout(RowReader head, const LogOptions& options);

}  // namespace flyball
