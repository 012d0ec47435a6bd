#include "control/runtime/table.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace flyball {

absl::Status CheckTables(std::span<const Table> tables, std::span<const TableShape> shapes) {
  if (tables.size() != shapes.size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("it has %d tables where %d belong", tables.size(), shapes.size()));
  }
  for (std::size_t i = 0; i < tables.size(); ++i) {
    const Table& table = tables[i];
    const TableShape& shape = shapes[i];
    if (table.name != shape.name || table.rows != shape.rows || table.cols != shape.cols ||
        table.rows < 0 || table.cols < 0 ||
        table.values.size() != static_cast<std::size_t>(table.rows) * table.cols) {
      return absl::InvalidArgumentError(absl::StrFormat("its table %d is not %s, of %d by %d",
                                                        i + 1, shape.name, shape.rows, shape.cols));
    }
    if (!std::ranges::all_of(table.values, [](double value) { return std::isfinite(value); })) {
      return absl::InvalidArgumentError(
          absl::StrFormat("its table %s holds a value that is not finite", shape.name));
    }
  }
  return absl::OkStatus();
}

std::vector<fb_table> ViewTables(std::span<const Table> tables) {
  std::vector<fb_table> views;
  views.reserve(tables.size());
  for (const Table& table : tables) views.push_back({table.rows, table.cols, table.values.data()});
  return views;
}

}  // namespace flyball
