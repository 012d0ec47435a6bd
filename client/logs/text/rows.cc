#include "client/logs/text/rows.h"

#include <charconv>
#include <cmath>

#include "client/logs/words.h"

namespace flyball {

bool RowReader::NextLine(Line& line) {
  if (!put_back_) return lines_(line);
  line = *std::exchange(put_back_, std::nullopt);
  return true;
}

std::vector<LogColumn> RowReader::stated_columns() const {
  if (dialect_.labels.empty()) return labview_.columns();
  std::vector<LogColumn> columns(dialect_.stamped + dialect_.labels.size(), {.number = 1});
  for (const auto& [label, c] : dialect_.labels) columns[c] = {label, static_cast<int>(c + 1)};
  return columns;
}

bool RowReader::Next(TextRow& row) {
  if (dialect_.separator == Dialect::kLabelled) return ReadLabelled(row);
  while (status_.ok() && ReadSeparated(row)) {
    if (!dialect_.is_labview || row.is_comment) return true;
    const absl::StatusOr<bool> is_data = labview_.Take(row.cells);
    if (is_data.value_or(false)) return true;
    if (!is_data.ok()) status_ = LineError(path_, row.line.number, is_data.status().message());
  }
  return false;
}

bool RowReader::ReadSeparated(TextRow& row) {
  if (!NextLine(row.line)) return false;
  const std::string_view body = dialect_.Body(row.line.text);
  row.is_comment = WithoutCommentMark(body).size() < body.size();
  if (dialect_.Split(row.line.text, row.cells) || row.is_comment) return true;

  // The quotes hold a line break, unless the next line is a row of its own: then the quote is a
  // stray, and must not swallow data.
  const size_t width = row.cells.size();
  joined_ = row.line.text;
  Line line;
  for (int lines = 0; lines < 100 && NextLine(line); ++lines) {
    dialect_.Split(line.text, pairs_);
    if (pairs_.size() >= width && line.text.find('"') == line.text.npos) {
      put_back_ = line;
      break;
    }
    joined_.append("\n").append(line.text);
    if (dialect_.Split(joined_, pairs_) || joined_.size() > kMaxLineBytes) break;
  }
  row.line.text = joined_;
  dialect_.Split(joined_, row.cells);
  return true;
}

// A row ends before a line that starts with a label at or left of the last one filled in.
bool RowReader::ReadLabelled(TextRow& row) {
  values_.assign(dialect_.stamped + dialect_.labels.size(), "");
  std::optional<size_t> last_filled;
  for (Line line; NextLine(line);) {
    dialect_.Split(line.text, pairs_);
    bool starts_line = true;
    for (size_t i = dialect_.stamped; i < pairs_.size() && !put_back_; i += 2) {
      const auto known = dialect_.labels.find(pairs_[i]);
      if (known == dialect_.labels.end()) continue;
      if (starts_line && last_filled && known->second <= *last_filled) {
        put_back_ = line;
        continue;
      }
      if (!last_filled) {
        row.line = {line.number, joined_ = line.text};
        if (dialect_.stamped) values_[0] = pairs_[0];
      }
      // A label that comes twice on a line is two lines run together, and no number.
      std::string& value = values_[known->second];
      value.append(value.empty() ? "" : " and ").append(pairs_[i + 1]);
      last_filled = std::max(last_filled.value_or(0), known->second);
      starts_line = false;
    }
    if (put_back_) break;
    if (starts_line && !Trim(dialect_.Body(line.text)).empty()) {
      skipped_(line);
    }
  }
  row.cells.assign(values_.begin(), values_.end());
  return last_filled.has_value();
}

int64_t RowReader::NextPlain(std::span<double> values) {
  Line line;
  if (!NextLine(line)) return 0;
  const char* at = line.text.data();
  const char* const end = at + line.text.size();
  for (double& value : values) {
    while (at < end && *at == ' ') ++at;
    const auto [stop, error] = std::from_chars(at, end, value);
    const bool ends_cell =
        &value == &values.back() ? stop == end : stop < end && *stop == dialect_.separator;
    if (error != std::errc() || !ends_cell || !std::isfinite(value)) {
      put_back_ = line;
      return 0;
    }
    at = stop + 1;
  }
  return line.number;
}

}  // namespace flyball
