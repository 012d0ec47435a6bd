#include "client/logs/text/rows.h"

#include <charconv>
#include <cmath>

#include "absl/strings/str_format.h"
#include "client/logs/text/cell.h"
#include "client/logs/words.h"

namespace flyball {

constexpr size_t kHeadCells = size_t{1} << 17;

void Tally::Add(int64_t line, std::string_view text) {
  if (count++ > 0) return;
  first_line = line;
  first_text = Quoted(text);
}

void Tally::Report(std::string_view what, std::vector<std::string>& notes) const {
  if (count == 0) return;
  notes.push_back(absl::StrFormat("%s: %d, the first on line %d (%s).", std::string(what), count,
                                  first_line, first_text));
}

RowReader::RowReader(std::unique_ptr<LineReader> lines, Dialect dialect, bool is_labview)
    : lines_(std::move(lines)), dialect_(dialect) {
  if (is_labview) labview_.emplace();
  if (dialect_.separator == Dialect::kLabelled) LearnLabels();
  const int64_t last_line = lines_->head().size();
  size_t cells = 0;
  while (row_.line.number < last_line && cells < kHeadCells && Read()) {
    KeepInHead();
    cells += row_.cells.size();
  }
}

// Labels that recur with a value are columns, in order of appearance. The others are messages, or
// the remains of a line that the capture began in.
void RowReader::LearnLabels() {
  std::vector<Cells> lines;
  std::map<std::string_view, size_t> counts;
  size_t most = 0;
  for (const Line& line : lines_->head()) {
    dialect_.Split(line.text, pairs_);
    Cells labels;
    for (size_t i = dialect_.stamped; i < pairs_.size(); i += 2) {
      if (Examine(pairs_[i + 1]).kind == CellKind::kText) continue;
      most = std::max(most, ++counts[labels.emplace_back(pairs_[i])]);
    }
    if (!labels.empty()) lines.push_back(std::move(labels));
  }
  // A first line that begins as no other does is cut, and shows the wrong order.
  if (!lines.empty() && std::ranges::count(lines, lines[0][0], [](auto& l) { return l[0]; }) == 1) {
    std::ranges::rotate(lines, lines.begin() + 1);
  }
  labels_.resize(dialect_.stamped);
  for (const Cells& line : lines) {
    for (const std::string_view label : line) {
      if ((counts[label] > 1 || most <= 2) &&
          label_columns_.emplace(label, labels_.size()).second) {
        labels_.emplace_back(label);
      }
    }
  }
}

bool RowReader::NextLine(Line& line) {
  if (!put_back_) return lines_->Next(line);
  line = *std::exchange(put_back_, std::nullopt);
  return true;
}

std::vector<LogColumn> RowReader::stated_columns() const {
  if (labview_) return labview_->columns();
  std::vector<LogColumn> columns;
  for (const std::string& label : labels_) {
    columns.push_back({label, static_cast<int>(columns.size() + 1)});
  }
  return columns;
}

bool RowReader::Read() {
  if (dialect_.separator == Dialect::kLabelled) return ReadLabelled();
  while (status_.ok() && ReadSeparated()) {
    const absl::StatusOr<bool> is_data =
        labview_ && !row_.is_comment ? labview_->Take(row_.cells) : true;
    if (is_data.value_or(false)) return true;
    if (is_data.ok()) continue;
    status_ = absl::InvalidArgumentError(
        absl::StrFormat("%s:%d: %s", lines_->path(), row_.line.number, is_data.status().message()));
  }
  return false;
}

bool RowReader::ReadSeparated() {
  if (!NextLine(row_.line)) return false;
  const std::string_view body = dialect_.Body(row_.line.text);
  row_.is_comment = WithoutCommentMark(body).size() < body.size();
  if (dialect_.Split(row_.line.text, row_.cells) || row_.is_comment) return true;

  // The quotes hold a line break, unless the next line is a row of its own: then the quote is a
  // stray, and must not swallow data.
  const size_t width = row_.cells.size();
  joined_ = row_.line.text;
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
  row_.line.text = joined_;
  dialect_.Split(joined_, row_.cells);
  return true;
}

// A row ends before a line that starts with a label at or left of the last one filled in.
bool RowReader::ReadLabelled() {
  values_.assign(labels_.size(), "");
  std::optional<size_t> last_filled;
  for (Line line; NextLine(line);) {
    dialect_.Split(line.text, pairs_);
    bool starts_line = true;
    for (size_t i = dialect_.stamped; i < pairs_.size() && !put_back_; i += 2) {
      const auto known = label_columns_.find(pairs_[i]);
      if (known == label_columns_.end()) continue;
      if (starts_line && last_filled && known->second <= *last_filled) {
        put_back_ = line;
        continue;
      }
      if (!last_filled) {
        row_.line = {line.number, joined_ = line.text};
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
      unknown_labels_.Add(line.number, line.text);
    }
  }
  row_.cells.assign(values_.begin(), values_.end());
  return last_filled.has_value();
}

void RowReader::KeepInHead() {
  std::string& text = *head_text_.emplace_back(std::make_unique<std::string>(row_.line.text));
  for (const std::string_view cell : row_.cells) text += cell;
  TextRow& kept = head_.emplace_back(row_);
  std::string_view rest = text;
  const auto take = [&rest](std::string_view& view) {
    view = rest.substr(0, view.size());
    rest.remove_prefix(view.size());
  };
  take(kept.line.text);
  std::ranges::for_each(kept.cells, take);
}

int64_t RowReader::NextPlain(std::span<double> values) {
  Line line;
  if (labview_ || replayed_ < head_.size() || !NextLine(line)) return 0;
  const char* at = line.text.data();
  const char* const end = at + line.text.size();
  for (double& value : values) {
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

const TextRow* RowReader::Next() {
  if (replayed_ < head_.size()) return &head_[replayed_++];
  return Read() ? &row_ : nullptr;
}

}  // namespace flyball
