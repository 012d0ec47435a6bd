#include "client/logs/text/formats.h"

#include <map>

#include "absl/strings/str_format.h"
#include "client/logs/words.h"

namespace flyball {
namespace {

struct Evidence {
  std::map<CellKind, size_t> kinds;
  std::map<std::string_view, size_t> units;
  std::map<char, size_t> decimal_marks;  // Those that can be nothing else.
  bool has_whole_numbers = false;
  bool grouped = false;
  const TextRow* doubtful = nullptr;  // The first row with a number like 1,200.
  char doubtful_mark = 0;

  void Add(const TextRow& row, const CellClue& clue) {
    if (clue.kind != CellKind::kEmpty) ++kinds[clue.kind];
    if (clue.kind != CellKind::kNumber) return;
    ++units[clue.unit];
    grouped |= clue.grouped;
    has_whole_numbers |= clue.mark == 0;
    if (clue.mark != 0 && !clue.may_group) ++decimal_marks[clue.mark];
    if (clue.may_group && doubtful == nullptr) {
      doubtful = &row;
      doubtful_mark = clue.mark;
    }
  }
};

template <typename Key>
Key Commonest(const std::map<Key, size_t>& counts) {
  const auto most = std::ranges::max_element(counts, {}, [](auto& count) { return count.second; });
  return most == counts.end() ? Key() : most->first;
}

// A column that a typical row leaves without a value is text if many of its cells are.
CellKind Kind(std::map<CellKind, size_t> kinds, bool is_core) {
  if (is_core) {
    kinds.erase(CellKind::kText);
    kinds.erase(CellKind::kSwitch);
  }
  const CellKind kind = Commonest(kinds);
  const size_t words = kinds[CellKind::kText];
  return words > 0 && (kind == CellKind::kSwitch || 3 * words >= kinds[kind]) ? CellKind::kText
                                                                              : kind;
}

// Whether 1.200 or 1,200 is a fraction, when no number in the file shows its decimal mark.
bool IsUsualDecimal(const Evidence& column, char separator) {
  if (separator == ';') return column.doubtful_mark == ',' || !column.has_whole_numbers;
  return column.doubtful_mark == '.';
}

}  // namespace

absl::StatusOr<std::vector<ColumnFormat>> DetectFormats(const Survey& survey, size_t first_row,
                                                        size_t width, char separator,
                                                        char decimal) {
  std::vector<Evidence> columns(width);
  for (const SurveyedRow& row : std::span(survey.rows).subspan(first_row)) {
    if (survey.Values(row) == 0) continue;
    for (size_t c = 0; c < std::min(width, row.clues.size()); ++c) {
      columns[c].Add(*row.row, row.clues[c]);
    }
  }
  std::map<char, size_t> file_marks;
  for (const Evidence& column : columns) ++file_marks[Commonest(column.decimal_marks)];
  file_marks.erase(0);

  std::vector<ColumnFormat> formats;
  for (size_t c = 0; c < width; ++c) {
    const Evidence& column = columns[c];
    const CellKind kind = Kind(column.kinds, std::ranges::binary_search(survey.core, c));
    char mark = decimal != 0 ? decimal : Commonest(column.decimal_marks);
    const bool is_own = mark != 0;
    if (mark == 0 && file_marks.size() == 1) mark = file_marks.begin()->first;
    if (!is_own && kind == CellKind::kNumber && column.doubtful != nullptr &&
        mark != column.doubtful_mark) {
      const bool is_thousands = mark == '.' && separator == ',';
      if (!is_thousands && (mark != 0 || !IsUsualDecimal(column, separator))) {
        return absl::InvalidArgumentError(absl::StrFormat(
            "%d: %s could be a fraction or a number of thousands. Give --decimal point or "
            "--decimal comma.",
            column.doubtful->line.number, Quoted(column.doubtful->cells[c])));
      }
      if (!is_thousands) mark = column.doubtful_mark;
    }
    const bool grouped = decimal != 0 || column.grouped || (!is_own && column.doubtful != nullptr);
    formats.push_back(
        {kind, {mark == 0 ? '.' : mark, grouped, std::string(Commonest(column.units))}, mark != 0});
  }
  return formats;
}

}  // namespace flyball
