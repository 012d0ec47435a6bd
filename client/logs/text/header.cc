#include "client/logs/text/header.h"

#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/logs/words.h"

namespace flyball {
namespace {

using Names = std::vector<std::string>;

bool IsFilled(std::string_view cell) { return !cell.empty(); }

bool IsBracketed(std::string_view cell) { return cell.starts_with('(') || cell.starts_with('['); }

bool IsTime(std::string_view cell) { return cell == "t" || (NamesTime(cell) && !KnownUnit(cell)); }

// A row such as "s, %, °C", unlike "t, V, A".
bool AreUnits(const Names& cells) {
  const size_t units = std::ranges::count_if(cells, [](const std::string& cell) {
    return KnownUnit(cell) || IsBracketed(cell) || IsOneOf(Fold(cell), {"-", "unit", "units"});
  });
  return units > 0 && 2 * units >= std::ranges::count_if(cells, IsFilled) &&
         std::ranges::none_of(cells, IsTime);
}

class HeaderFinder {
 public:
  HeaderFinder(const Survey& survey, const Dialect& dialect)
      : survey_(survey), rows_(survey.rows), dialect_(dialect), typical_(rows_[survey.typical]) {}

  absl::StatusOr<Header> Find(std::optional<int> line) const {
    if (line == 0) return None();
    if (line) {
      const size_t i = std::ranges::find(rows_, *line, &SurveyedRow::line) - rows_.begin();
      if (i < rows_.size()) return At(i, Fit(i).value_or(Split(rows_[i].body, dialect_.separator)));
      return LineError(survey_.path, *line, "--header-line names a line that is empty.");
    }
    if (std::optional<Header> header = TwinCatHeader()) return *std::move(header);
    if (std::optional<Header> header = Best()) return *std::move(header);
    const Header none = None();
    if (none.first_row == 0 || dialect_.separator == Dialect::kBlanks) return none;
    const SurveyedRow& above = rows_[none.first_row - 1];
    const bool is_title = above.cells.size() < 2 + dialect_.stamped && !MayBeOneColumn();
    if (above.is_comment || above.values > 0 || is_title) return none;
    return LineError(
        survey_.path, above.line,
        absl::StrFormat(
            "the header names %d columns, but line %d has %d values. If its commas are decimal "
            "marks, save the file with semicolons, or give --separator ';' for a single column. If "
            "this is no header, give --header-line 0 or the header's line.",
            above.cells.size(), typical_.line, typical_.cells.size()));
  }

 private:
  // Whether every row is like "1,5".
  bool MayBeOneColumn() const {
    return dialect_.separator == ',' && !dialect_.stamped &&
           std::all_of(&typical_, &rows_.back() + 1, [](const SurveyedRow& row) {
             return row.cells.size() <= 2 && row.body.find_first_of(". ") == std::string::npos;
           });
  }

  // The names in a line, up to its last one.
  Names Split(std::string_view line, char separator) const {
    Cells cells;
    Dialect{separator}.Split(WithoutCommentMark(line), cells);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    Names names(dialect_.stamped);
    for (const std::string_view cell : cells) names.push_back(CellText(cell));
    return names;
  }

  // Row `i` as one name per column, if it can be read so. It may have another separator than the
  // data, or wide gaps as in "Time    Water level    Pump".
  std::optional<Names> Fit(size_t i) const {
    if (rows_[i].values > 0 && !HasNumbersAsNames(i)) return {};
    const std::string& line = rows_[i].body;
    const Names own = Split(line, dialect_.separator);
    if (dialect_.separator != Dialect::kBlanks && own.size() > survey_.core.back() &&
        (own.size() > 1 || typical_.cells.size() == 1)) {
      return own;
    }
    for (const char separator : {'\t', ';', ',', '|', dialect_.separator, Dialect::kBlanks}) {
      if (std::optional<Names> names = Spread(Split(line, separator))) return names;
    }
    Names names = Split(absl::StrReplaceAll(line, {{"  ", "\t"}}), '\t');
    names.erase(std::remove(names.begin() + dialect_.stamped, names.end(), ""), names.end());
    return Spread(names);
  }

  // Lays the names over the columns, if they are exactly as many as those that need one.
  std::optional<Names> Spread(Names names) const {
    // R's row numbers have no name, nor has a date that a space parts from its time.
    const size_t filled = std::ranges::count_if(typical_.texts, IsFilled);
    const bool has_date =
        typical_.kind(0) == CellKind::kClock && typical_.kind(1) == CellKind::kClock;
    const bool skips_first =
        names.size() + 1 == filled && (has_date || typical_.body.starts_with("\"1\" "));
    const auto is_word = [](const auto& name) { return Examine(name).kind == CellKind::kText; };
    if (names.size() + skips_first != filled ||
        !std::all_of(names.begin() + dialect_.stamped, names.end(), is_word) ||
        (names.size() == 2 && names[0].ends_with(':') &&
         !names[1].ends_with(':'))) {  // "type: matrix"
      return {};
    }
    if (skips_first) names.insert(names.begin(), "");
    Names spread;
    auto name = names.begin();
    for (const std::string& cell : typical_.texts) spread.push_back(cell.empty() ? "" : *name++);
    return spread;
  }

  // An oscilloscope's "x-axis,1,2", or the "0,1,2" that pandas writes above columns of fractions.
  bool HasNumbersAsNames(size_t i) const {
    const SurveyedRow& row = rows_[i];
    if (IsTime(row.texts[0]) && typical_.kind(0) != CellKind::kText) {
      return std::ranges::all_of(row.cells, [](const Cell& cell) {
        return cell.kind != CellKind::kClock && cell.mark == 0;
      });
    }
    const size_t index = row.texts[0].empty();
    bool counts = i == 0 && rows_.size() > 1 && row.cells.size() > 1 &&
                  rows_[1].cells.size() == row.cells.size();
    for (size_t c = index; counts && c < row.cells.size(); ++c) {
      counts = row.texts[c] == std::to_string(c - index) && rows_[1].cells[c].mark != 0;
    }
    return counts;
  }

  // Every column has a name of its own, unlike in a row of units or of group names.
  bool IsPerfect(const Names& names) const {
    std::set<std::string_view> seen;
    return !AreUnits(names) && std::ranges::all_of(survey_.core, [&](size_t c) {
      if (c >= names.size() || names[c].empty()) return c == 0;
      return seen.insert(names[c]).second || NamesTime(names[c]);
    });
  }

  // The nearest row above the data that fits, or a better one just above it. Failing that, what
  // looked like the first samples may be stale lines at the start of a capture.
  std::optional<Header> Best() const {
    std::optional<Header> nearest;
    for (size_t i = survey_.typical, tries = 8; i-- > 0 && tries > 0;
         tries -= nearest.has_value()) {
      const std::optional<Names> names = Fit(i);
      if (!names) continue;
      const bool has_time = std::ranges::any_of(*names, NamesTime);
      if (IsPerfect(*names) || (has_time && !AreUnits(*names))) return At(i, *names);
      if (!nearest) nearest = At(i, *names);
    }
    for (size_t i = survey_.typical;
         !nearest && i + 1 < std::min(rows_.size(), survey_.typical + 4); ++i) {
      const Names names = rows_[i].is_comment ? Names() : Fit(i).value_or(Names());
      if (names.size() > 1 + dialect_.stamped && IsPerfect(names)) return At(i, names);
    }
    return nearest;
  }

  Header At(size_t row, Names names) const {
    size_t next = row + 1;
    if (next < rows_.size() && rows_[next].values == 0) {
      Names units = Fit(next).value_or(Split(rows_[next].body, dialect_.separator));
      units.resize(std::min({units.size(), names.size(), survey_.core.back() + 1}));
      for (size_t c = 0, count = AreUnits(units) ? units.size() : 0; c < count; ++c) {
        if (units[c] != "-") names[c] = WithUnitInBrackets(names[c], units[c]);
      }
    }
    while (next < survey_.typical && IsPreamble(rows_[next])) ++next;
    return {rows_[row].line, std::move(names), next};
  }

  // Below the header: a row of words, or a setting whose name is where the data have nothing.
  bool IsPreamble(const SurveyedRow& row) const {
    const bool has_values = std::ranges::count_if(row.cells, &Cell::is_value) > dialect_.stamped;
    return (row.values == 0 && (!has_values || row.words > 1)) ||
           (row.kind(0) == CellKind::kText && typical_.kind(0) == CellKind::kEmpty);
  }

  // The data begin at the first whole sample, even one with a faulty cell. A row that is cut short,
  // as at the start of a capture, is left out.
  Header None() const {
    const auto first = std::ranges::find_if(rows_, [&](const SurveyedRow& row) {
      return row.values == survey_.core.size() ||
             (row.texts.size() == typical_.texts.size() && row.values > row.words);
    });
    return {.first_row = static_cast<size_t>(first - rows_.begin())};
  }

  // "Name,level,Name,pump" above more such rows, then a time in milliseconds and a value for each
  // channel.
  std::optional<Header> TwinCatHeader() const {
    std::optional<Header> header;
    bool has_sample_time = false;
    for (size_t i = 0; i < survey_.typical; ++i) {
      const SurveyedRow& row = rows_[i];
      if (row.texts[0] == "Name") header = {row.line, Split(row.body, dialect_.separator)};
      if (header && !row.cells[0].is_value()) header->first_row = i + 1;
      has_sample_time |= row.texts[0].starts_with("SampleTime");
    }
    if (!header || !has_sample_time || header->names.size() < typical_.cells.size()) return {};
    for (size_t c = 0; c < header->names.size(); c += 2) {
      if (header->names[c] != "Name") return {};
      header->names[c] = c == 0 ? "time (ms)" : absl::StrFormat("time %d (ms)", c / 2 + 1);
    }
    return header;
  }

  const Survey& survey_;
  const std::vector<SurveyedRow>& rows_;
  const Dialect& dialect_;
  const SurveyedRow& typical_;
};

}  // namespace

absl::StatusOr<Header> FindHeader(const Survey& survey, const Dialect& dialect,
                                  std::optional<int> line) {
  return HeaderFinder(survey, dialect).Find(line);
}

}  // namespace flyball
