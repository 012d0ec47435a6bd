#include "client/logs/log.h"

#include "absl/strings/str_format.h"
#include "client/logs/words.h"

namespace flyball {

void LogBlock::Reset(size_t columns) {
  values.resize(columns);
  text.resize(columns);
  for (auto& column : values) column.clear();
  for (auto& column : text) column.clear();
  lines.clear();
  bad_cells.clear();
}

void LogBlock::Append(const LogBlock& next) {
  for (BadCell cell : next.bad_cells) {
    cell.row += rows();
    bad_cells.push_back(std::move(cell));
  }
  const auto append = [](const auto& from, auto& to) {
    to.insert(to.end(), from.begin(), from.end());
  };
  for (size_t c = 0; c < values.size(); ++c) append(next.values[c], values[c]);
  for (size_t c = 0; c < text.size(); ++c) append(next.text[c], text[c]);
  append(next.lines, lines);
}

absl::Status LineError(const std::string& path, int64_t line, absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrFormat("%s:%d: %s", path, line, what));
}

absl::Status BadCellError(const Log& log, const LogBlock& block, const BadCell& cell) {
  const LogColumn& column = log.columns()[cell.column];
  return LineError(
      log.name(), block.lines[cell.row],
      absl::StrFormat(
          "%s in column %s is not a %s. Correct or empty the cell on line %d, or leave such "
          "rows out with --skip-bad-rows.",
          Quoted(cell.text), Quoted(column.header),
          column.is_clock ? "time like those above it" : "number", block.lines[cell.row]));
}

absl::StatusOr<std::unique_ptr<Log>> OpenLog(const std::string& path, const LogOptions& options) {
  return HasMatExtension(path) ? OpenMatLog(path) : OpenTextLog(path, options);
}

}  // namespace flyball
