// A text log as rows of cells. A row may span lines: in quotes, or with one label on each.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/logs/text/dialect.h"
#include "client/logs/text/labview.h"
#include "client/logs/text/lines.h"

namespace flyball {

struct TextRow {
  Line line;  // Its first.
  Cells cells;
  bool is_comment = false;
};

// Lines that were passed over for one reason.
struct Tally {
  int64_t count = 0;
  int64_t first_line = 0;
  std::string first_text;

  void Add(int64_t line, std::string_view text);
  // Adds a note that starts with `what`, unless there were none.
  void Report(std::string_view what, std::vector<std::string>& notes) const;
};

class RowReader {
 public:
  RowReader(std::unique_ptr<LineReader> lines, Dialect dialect, bool is_labview);

  // The first rows, which Next() returns as well. They last until it has.
  const std::vector<TextRow>& head() const { return head_; }

  // The row lasts until the next call. Null at the end, or after an error that status() tells.
  const TextRow* Next();

  // The quick way for most rows of most logs: takes the next line if it is just as many plain
  // numbers as `values` holds, and returns its number. Otherwise 0, and Next() will return it.
  int64_t NextPlain(std::span<double> values);

  const LineReader& lines() const { return *lines_; }
  absl::Status status() const { return status_.ok() ? lines_->status() : status_; }
  const Dialect& dialect() const { return dialect_; }

  // The columns, if the file's format names them. A stamp's has no name.
  std::vector<LogColumn> stated_columns() const;
  const Tally& unknown_labels() const { return unknown_labels_; }

 private:
  void LearnLabels();
  bool NextLine(Line& line);
  bool Read();
  bool ReadSeparated();
  bool ReadLabelled();
  void KeepInHead();

  std::unique_ptr<LineReader> lines_;
  Dialect dialect_;
  TextRow row_;
  std::string joined_;
  std::optional<Line> put_back_;
  std::optional<LabviewTable> labview_;
  absl::Status status_;

  std::vector<std::string> labels_;
  std::map<std::string, size_t, std::less<>> label_columns_;
  std::vector<std::string> values_;
  Cells pairs_;
  Tally unknown_labels_;

  std::vector<TextRow> head_;
  std::vector<std::unique_ptr<std::string>> head_text_;
  size_t replayed_ = 0;
};

}  // namespace flyball
