// The first rows of a text log, cell by cell, and the shape that its data rows have.
#pragma once

#include <string>
#include <vector>

#include "client/logs/text/cell.h"
#include "client/logs/text/rows.h"

namespace flyball {

struct SurveyedRow {
  int64_t line = 0;
  bool is_comment = false;
  std::string body;                // The line, without a stamp.
  std::vector<std::string> texts;  // One for each cell.
  std::vector<Cell> cells;         // Up to the last that has anything in it.
  size_t values = 0;               // In the columns of Survey::core, like `words`.
  size_t words = 0;

  CellKind kind(size_t column) const {
    return column < cells.size() ? cells[column].kind : CellKind::kEmpty;
  }
};

struct Survey {
  std::string path;
  std::vector<SurveyedRow> rows;  // Without the empty ones.
  std::vector<size_t> core;  // The columns in which a typical data row has values, but no stamp's.
  size_t typical = 0;        // The first such row.
};

// Fails if no numbers follow line `after_line`.
absl::StatusOr<Survey> MakeSurvey(RowReader& head, int64_t after_line);

}  // namespace flyball
