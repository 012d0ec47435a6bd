// Lines as rows of cells. A row may span lines: in quotes, or with one label on each.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/logs/text/dialect.h"
#include "client/logs/text/labview.h"

namespace flyball {

struct TextRow {
  Line line;  // Its first.
  Cells cells;
  bool is_comment = false;

  // Up to the last cell that has anything in it.
  size_t filled() const {
    return cells.rend() -
           std::find_if_not(cells.rbegin(), cells.rend(), std::mem_fn(&std::string_view::empty));
  }
};

class RowReader {
 public:
  // `lines` gives the next line, or false at the end. `skipped` hears of those that are in no row.
  RowReader(std::string path, const Dialect& dialect, std::function<bool(Line&)> lines,
            std::function<void(const Line&)> skipped)
      : path_(std::move(path)),
        dialect_(dialect),
        lines_(std::move(lines)),
        skipped_(std::move(skipped)) {}

  // The row lasts until the next call. False at the end, or after an error that status() tells.
  bool Next(TextRow& row);

  // The quick way for most rows of most logs: takes the next line if it is just as many plain
  // numbers as `values` holds, and returns its number. Otherwise 0, and Next() will return it.
  int64_t NextPlain(std::span<double> values);

  const absl::Status& status() const { return status_; }
  const std::string& path() const { return path_; }
  const Dialect& dialect() const { return dialect_; }

  // The columns, if the file's format names them. A stamp's has no name.
  std::vector<LogColumn> stated_columns() const;

 private:
  bool NextLine(Line& line);
  bool ReadSeparated(TextRow& row);
  bool ReadLabelled(TextRow& row);

  const std::string path_;
  const Dialect& dialect_;
  const std::function<bool(Line&)> lines_;
  const std::function<void(const Line&)> skipped_;
  std::optional<Line> put_back_;
  LabviewTable labview_;
  absl::Status status_;

  std::string joined_;
  std::vector<std::string> values_;
  Cells pairs_;
};

}  // namespace flyball
