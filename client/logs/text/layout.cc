#include "client/logs/text/layout.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/logs/text/clock.h"
#include "client/logs/text/header.h"
#include "client/logs/words.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

// As wide as the header, or as a good part of the rows.
size_t Width(const Survey& survey, const Header& header) {
  std::vector<size_t> widths;
  for (const SurveyedRow& row : std::span(survey.rows).subspan(header.first_row)) {
    if (survey.Values(row) > 0) widths.push_back(row.clues.size());
  }
  std::ranges::sort(widths);
  const size_t usual = header.line == 0 ? widths[widths.size() * 9 / 10] : 0;
  return std::max({header.names.size(), survey.core.back() + 1, usual});
}

void NameColumns(const Header& header, const Dialect& dialect, Layout& layout) {
  for (size_t c = 0; c < layout.formats.size(); ++c) {
    const ColumnFormat& format = layout.formats[c];
    std::string name = c < header.names.size() ? header.names[c] : "";
    if (name.empty()) name = dialect.stamped && c == 0 ? "stamp" : absl::StrCat("column", c + 1);
    layout.columns.push_back(
        {.header = name,
         .number = static_cast<int>(c + 1),
         .is_text = format.kind == CellKind::kText,
         .is_clock = format.kind == CellKind::kClock,
         .is_blank = format.kind == CellKind::kEmpty,
         .unit = format.style.unit.empty() ? SplitHeading(name).unit : format.style.unit});
  }
}

void JoinClockColumns(const SurveyedRow& typical, Layout& layout) {
  std::optional<size_t> date;
  for (size_t c = 0; c < std::min(typical.clues.size(), layout.columns.size()); ++c) {
    const std::optional<ClockReading> clock = ParseClock(typical.row->cells[c]);
    if (!clock || !layout.columns[c].is_clock) continue;
    if (!clock->has_time && !date) date = c;
    if (clock->has_time && !layout.time_of_day) layout.time_of_day = c;
  }
  if (!layout.time_of_day) return;
  if (date) {
    layout.date = date;
    layout.columns[*date].is_clock = false;
    layout.columns[*date].is_text = true;
  }
  const size_t next = *layout.time_of_day + 1;
  if (next < layout.columns.size() && layout.columns[next].header == "Millitm") {
    layout.milliseconds = next;
  }
}

void ReadPreamble(const Survey& survey, const Header& header, const Dialect& dialect,
                  Layout& layout) {
  for (const SurveyedRow& row : std::span(survey.rows).first(header.first_row)) {
    const Cells& cells = row.row->cells;
    if (row.line() == header.line) {
      layout.header_cells.assign(cells.begin() + dialect.stamped, cells.begin() + row.clues.size());
    }
  }
}

// Notes the words that lead the preamble's rows, and forgets the rows that repeat them.
void RemoveRepeatedPreambles(const Header& header, size_t column, Survey& survey, Layout& layout) {
  if (survey.rows[survey.typical].kind(column) == CellKind::kText) return;
  for (const SurveyedRow& row : std::span(survey.rows).first(header.first_row)) {
    if (row.kind(column) == CellKind::kText) layout.preamble_keys.emplace(row.row->cells[column]);
  }
  const int64_t last_kept = std::max(layout.first_line, survey.rows[survey.typical].line());
  std::erase_if(survey.rows, [&](const SurveyedRow& row) {
    return row.line() > last_kept && layout.preamble_keys.contains(row.row->cells[column]);
  });
}

// Errors start with their line number.
absl::StatusOr<Layout> Detect(Survey survey, const RowReader& rows, const LogOptions& options) {
  const Dialect& dialect = rows.dialect();
  const std::vector<LogColumn> stated = rows.stated_columns();
  Header header;
  for (const LogColumn& column : stated) header.names.push_back(column.header);
  if (stated.empty()) {
    ASSIGN_OR_RETURN(header, FindHeader(survey, dialect, options.header_line));
  }
  const auto has_values = [&](const SurveyedRow& row) { return survey.Values(row) > 0; };
  const std::span data = std::span(survey.rows).subspan(header.first_row);
  if (std::ranges::none_of(data, has_values)) {
    return absl::InvalidArgumentError(absl::StrCat(header.line, ": no numbers follow the header."));
  }
  if (header.names.empty() && data.size() == 1 && survey.core.size() < data[0].clues.size()) {
    return absl::InvalidArgumentError(absl::StrCat(data[0].line(), ": no rows of numbers follow."));
  }
  const size_t width = Width(survey, header);
  if (width > kMaxLogColumns) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%d: the line has more than %d values. A log has one sample on each line.",
                        data[0].line(), kMaxLogColumns));
  }
  const char decimal = options.decimal.empty() ? '\0' : options.decimal == "comma" ? ',' : '.';
  Layout layout = {.header_line = header.line, .first_line = data[0].line()};
  RemoveRepeatedPreambles(header, dialect.stamped, survey, layout);
  ASSIGN_OR_RETURN(layout.formats,
                   DetectFormats(survey, header.first_row, width, dialect.separator, decimal));
  layout.least_cells = survey.core.back() + 1;
  layout.usual_cells = survey.rows[survey.typical].row->cells.size();
  layout.usual_values = survey.core.size() - dialect.stamped;
  NameColumns(header, dialect, layout);
  for (size_t c = 0; c < stated.size(); ++c) {
    layout.columns[c].number = stated[c].number;
    if (!stated[c].unit.empty()) layout.columns[c].unit = stated[c].unit;
  }
  JoinClockColumns(survey.rows[survey.typical], layout);
  ReadPreamble(survey, header, dialect, layout);
  return layout;
}

}  // namespace

absl::StatusOr<Layout> DetectLayout(const std::string& name, const RowReader& rows,
                                    const LogOptions& options) {
  Survey survey = MakeSurvey(rows.head(), rows.dialect(), options.header_line.value_or(0));
  if (survey.rows.empty()) return absl::InvalidArgumentError(name + " is empty.");
  if (survey.core.empty()) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s has no rows of numbers up to line %d (%s). If it should have, give --separator.", name,
        survey.rows.back().line(), Quoted(survey.rows.back().row->line.text)));
  }
  absl::StatusOr<Layout> layout = Detect(std::move(survey), rows, options);
  if (layout.ok()) return layout;
  return absl::InvalidArgumentError(absl::StrCat(name, ":", layout.status().message()));
}

}  // namespace flyball
