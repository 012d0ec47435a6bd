// The first rows of a text log, cell by cell, and the shape that its data rows have.
#pragma once

#include <span>
#include <vector>

#include "client/logs/text/cell.h"
#include "client/logs/text/rows.h"

namespace flyball {

struct SurveyedRow {
  const TextRow* row = nullptr;
  std::vector<CellClue> clues;  // Up to the last cell that has anything in it.

  CellKind kind(size_t column) const {
    return column < clues.size() ? clues[column].kind : CellKind::kEmpty;
  }
  int64_t line() const { return row->line.number; }
};

struct Survey {
  std::vector<SurveyedRow> rows;  // Without the empty ones.
  std::vector<size_t> core;       // The columns in which a typical data row has values.
  size_t typical = 0;             // The first such row.

  // How many of a row's core cells hold values, and how many hold words.
  size_t Values(const SurveyedRow& row) const;
  size_t Words(const SurveyedRow& row) const;
};

// `core` is empty if there are no numbers after line `after_line`.
Survey MakeSurvey(std::span<const TextRow> head, const Dialect& dialect, int64_t after_line);

}  // namespace flyball
