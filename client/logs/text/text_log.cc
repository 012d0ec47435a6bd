#include "client/logs/text/text_log.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/logs/text/clock.h"
#include "client/logs/text/layout.h"
#include "client/logs/words.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr size_t kTextBytesPerBlock = size_t{8} << 20;

bool IsTotal(std::string_view cell) {
  return IsOneOf(NameKey(cell),
                 {"total", "totals", "sum", "summe", "average", "avg", "mean", "median", "min",
                  "minimum", "max", "maximum", "std", "stdev", "stddev", "count"});
}

bool IsPlain(const Dialect& dialect, const Layout& layout) {
  return !dialect.stamped && dialect.separator != Dialect::kLabelled &&
         std::ranges::all_of(layout.formats, [](const ColumnFormat& format) {
           return format.kind == CellKind::kNumber && format.style.decimal == '.';
         });
}

class TextLog : public Log {
 public:
  TextLog(std::string name, std::unique_ptr<RowReader> rows, Layout layout, LogOptions options)
      : rows_(std::move(rows)),
        dialect_(rows_->dialect()),
        layout_(std::move(layout)),
        is_plain_(IsPlain(dialect_, layout_)),
        options_(std::move(options)),
        stopwatches_(layout_.columns.size(), Stopwatch(options_)),
        values_(layout_.columns.size()) {
    name_ = std::move(name);
    columns_ = layout_.columns;
  }

  absl::StatusOr<bool> Read(LogBlock& block) override {
    block.values.resize(columns_.size());
    block.text.resize(columns_.size());
    for (auto& column : block.values) column.clear();
    for (auto& column : block.text) column.clear();
    block.lines.clear();
    block.bad_cells.clear();
    size_t bytes = 0;
    while (block.rows() * columns_.size() < kCellsPerBlock && bytes < kTextBytesPerBlock) {
      if (const int64_t line = is_plain_ ? rows_->NextPlain(values_) : 0) {
        AppendValues(line, block);
        continue;
      }
      const TextRow* row = rows_->Next();
      if (row == nullptr) break;
      if (row->is_comment || row->line.number < layout_.first_line) continue;
      RETURN_IF_ERROR(Add(*row, block));
      if (block.rows() > 0) bytes += row->line.text.size();
    }
    RETURN_IF_ERROR(rows_->status());
    return block.rows() > 0;
  }

  std::vector<std::string> Notes() const override {
    const auto has_comma = [](const ColumnFormat& format) { return format.style.decimal == ','; };
    std::vector<std::string> notes = {absl::StrCat(
        absl::StrFormat("%s: %d rows of %d %s", name_, row_count_, columns_.size(),
                        dialect_.Describe()),
        std::ranges::any_of(layout_.formats, has_comma) ? ", with decimal commas" : "",
        rows_->lines().encoding() == "UTF-8" ? "" : ", in " + rows_->lines().encoding(), ".")};
    if (layout_.header_line > 0) {
      notes.push_back(absl::StrFormat("The header is on line %d, and the data start on line %d.",
                                      layout_.header_line, layout_.first_line));
    } else if (rows_->stated_columns().empty()) {
      notes.push_back(absl::StrFormat("There is no header, and the data start on line %d.",
                                      layout_.first_line));
    }
    if (!first_clock_.empty()) notes.push_back("Time counts in seconds from " + first_clock_ + ".");
    no_values_.Report("Cells read as missing values", notes);
    messages_.Report("Lines of text left out", notes);
    rows_->unknown_labels().Report("Lines of text left out", notes);
    remarks_.Report("Remarks beside the table left out", notes);
    broken_rows_.Report("Broken rows left out", notes);
    return notes;
  }

  double Progress() const override { return rows_->lines().Progress(); }

 private:
  absl::Status Error(const TextRow& row, const std::string& what) const {
    return absl::InvalidArgumentError(absl::StrFormat("%s:%d: %s", name_, row.line.number, what));
  }

  absl::Status Add(const TextRow& row, LogBlock& block) {
    const size_t width = columns_.size();
    size_t filled = row.cells.size();
    while (filled > 0 && row.cells[filled - 1].empty()) --filled;
    if (filled <= dialect_.stamped) return absl::OkStatus();

    bad_columns_.clear();
    size_t values = 0;
    for (size_t c = 0; c < width; ++c) {
      const std::string_view cell = c < filled ? row.cells[c] : std::string_view();
      values_[c] = NAN;
      if (cell.empty() || columns_[c].is_text) continue;
      if (columns_[c].is_clock) {
        RETURN_IF_ERROR(ReadClock(row, c));
      } else {
        ReadNumber(row, c);
      }
      values += c >= dialect_.stamped && !std::isnan(values_[c]);
    }
    if (values == 0 || !bad_columns_.empty()) {
      ASSIGN_OR_RETURN(const bool is_message, IsMessage(row, filled, values));
      if (is_message) {
        messages_.Add(row.line.number, row.line.text);
        return absl::OkStatus();
      }
    }
    const bool is_too_wide = filled > width && !columns_.back().is_text;
    if (row.cells.size() < layout_.least_cells || (is_too_wide && !EndsInRemark(row))) {
      return LeaveOutBroken(row, filled);
    }
    if (is_too_wide) remarks_.Add(row.line.number, row.cells[filled - 1]);
    Append(row, is_too_wide ? width : filled, block);
    return absl::OkStatus();
  }

  // Whether a word follows the table's columns, or an empty cell as in all rows of a spreadsheet.
  // A number there may have been pushed out of its column.
  bool EndsInRemark(const TextRow& row) const {
    const std::string_view next = row.cells[columns_.size()];
    if (next.empty()) return row.cells.size() == layout_.usual_cells;
    return !absl::ascii_isdigit(next.front()) && Examine(next).kind == CellKind::kText;
  }

  // A logger that is stopped leaves half a line at the end. Anywhere else, values may have shifted.
  absl::Status LeaveOutBroken(const TextRow& row, size_t filled) {
    if (!options_.skip_bad_rows && (row.line.ended || filled > columns_.size())) {
      return Error(
          row, absl::StrFormat("the row has %d cells where the others have %d: %s. Correct it, or "
                               "leave such rows out with --skip-bad-rows.",
                               filled, columns_.size(), Quoted(row.line.text)));
    }
    broken_rows_.Add(row.line.number, row.line.text);
    return absl::OkStatus();
  }

  void ReadNumber(const TextRow& row, size_t c) {
    const std::string_view cell = row.cells[c];
    const ColumnFormat& format = layout_.formats[c];
    if (double value = 0; format.style.decimal == '.' && ParsePlainNumber(cell, value)) {
      values_[c] = value;
      return;
    }
    std::optional<double> value = ParseStyledNumber(cell, format.style);
    if (!value && format.kind == CellKind::kSwitch) value = ParseSwitch(cell);
    if (!value && !format.decimal_is_known) {
      const CellClue clue = Examine(cell);
      if (clue.mark == ',' && (!clue.may_group || dialect_.separator == ';')) {
        value = ParseStyledNumber(cell, {',', false, format.style.unit});
      }
    }
    if (value) {
      values_[c] = *value;
    } else if (MeansNoValue(cell)) {
      no_values_.Add(row.line.number, cell);
    } else {
      bad_columns_.push_back(c);
    }
  }

  absl::Status ReadClock(const TextRow& row, size_t c) {
    const auto cell = [&](std::optional<size_t> column) {
      const bool applies = c == layout_.time_of_day && column && *column < row.cells.size();
      return applies ? row.cells[*column] : std::string_view();
    };
    std::string text(cell(layout_.date));
    text.append(text.empty() ? "" : " ").append(row.cells[c]);
    std::optional<ClockReading> reading = ParseClock(text);
    if (!reading) reading = ParseClock(row.cells[c]);
    std::optional<double> elapsed;
    if (reading) {
      if (double ms = 0; ParsePlainNumber(cell(layout_.milliseconds), ms) && std::abs(ms) < 1000) {
        reading->nanoseconds += std::llround(ms * 1e6);
      }
      if (reading->has_date && reading->has_time && !first_clock_.empty()) {
        stopwatches_[c].JoinIfNew(stopwatches_[first_clock_column_]);
      }
      const absl::StatusOr<std::optional<double>> result = stopwatches_[c].Elapsed(*reading);
      if (!result.ok()) {
        return Error(row, absl::StrCat(Quoted(text), " ", result.status().message(), "."));
      }
      elapsed = *result;
    }
    values_[c] = elapsed.value_or(NAN);
    if (elapsed && first_clock_.empty()) {
      first_clock_ = text;
      first_clock_column_ = c;
    }
    if (!elapsed && !MeansNoValue(row.cells[c])) bad_columns_.push_back(c);
    return absl::OkStatus();
  }

  // Tells a remark, a repeated header or a total from a sample with a fault in it.
  absl::StatusOr<bool> IsMessage(const TextRow& row, size_t filled, size_t values) const {
    if (dialect_.separator == Dialect::kLabelled) return false;
    const std::span cells = std::span(row.cells).first(filled).subspan(dialect_.stamped);
    const std::string_view first = cells.front();
    if (values == 0 && cells.size() > 1 && cells.size() == layout_.header_cells.size() &&
        first == layout_.header_cells.front() && !std::ranges::equal(cells, layout_.header_cells)) {
      return Error(row, "a second header differs from the first. Split the file here.");
    }
    if (layout_.preamble_keys.contains(first) || IsTotal(first)) return true;
    if (IsOneOf(first, {"EOF", "```"})) return true;
    if (first.empty() || absl::ascii_isdigit(first.front()) || MeansNoValue(first)) return false;
    if (Examine(first).is_value()) return false;
    const bool is_free_text = dialect_.stamped || dialect_.separator == Dialect::kBlanks;
    if (is_free_text && layout_.usual_values > 1 && values < bad_columns_.size()) return true;
    return values < 2 && filled < layout_.least_cells;
  }

  void Append(const TextRow& row, size_t filled, LogBlock& block) {
    for (const size_t c : bad_columns_) {
      block.bad_cells.push_back({static_cast<int>(c), block.rows(), CellText(row.cells[c])});
    }
    for (size_t c = 0; c < columns_.size(); ++c) {
      if (columns_[c].is_text) block.text[c].push_back(c < filled ? CellText(row.cells[c]) : "");
    }
    // A remark in the last column may have separators in it.
    for (size_t c = columns_.size(); c < filled; ++c) {
      block.text.back().back().append({dialect_.separator}).append(row.cells[c]);
    }
    AppendValues(row.line.number, block);
  }

  void AppendValues(int64_t line, LogBlock& block) {
    for (size_t c = 0; c < values_.size(); ++c) block.values[c].push_back(values_[c]);
    block.lines.push_back(line);
    ++row_count_;
  }

  const std::unique_ptr<RowReader> rows_;
  const Dialect dialect_;
  const Layout layout_;
  const bool is_plain_;
  const LogOptions options_;
  std::vector<Stopwatch> stopwatches_;

  std::vector<double> values_;  // Of the row in hand, like bad_columns_.
  std::vector<size_t> bad_columns_;

  int64_t row_count_ = 0;
  std::string first_clock_;
  size_t first_clock_column_ = 0;
  Tally no_values_;
  Tally messages_;
  Tally remarks_;
  Tally broken_rows_;
};

char Separator(const std::string& option) {
  return option == "tab" ? '\t' : option == "space" ? ' ' : option.c_str()[0];
}

}  // namespace

absl::StatusOr<std::unique_ptr<Log>> OpenTextLog(const std::string& path,
                                                 const LogOptions& options) {
  ASSIGN_OR_RETURN(std::unique_ptr<LineReader> lines, LineReader::Open(path, options.encoding));
  const char chosen = Separator(options.separator);
  const char labview = LabviewSeparator(lines->head());
  const Dialect dialect =
      labview != 0 ? Dialect{chosen != 0 ? chosen : labview} : DetectDialect(lines->head(), chosen);
  auto rows = std::make_unique<RowReader>(std::move(lines), dialect, labview != 0);
  RETURN_IF_ERROR(rows->status());
  LogOptions settled = options;
  if (labview != 0) settled.decimal = "point";
  ASSIGN_OR_RETURN(Layout layout, DetectLayout(path, *rows, settled));
  return std::make_unique<TextLog>(path, std::move(rows), std::move(layout), options);
}

}  // namespace flyball
