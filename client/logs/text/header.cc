#include "client/logs/text/header.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/logs/text/clock.h"
#include "client/logs/words.h"

namespace flyball {
namespace {

using Names = std::vector<std::string>;

bool IsFilled(std::string_view cell) { return !cell.empty(); }

bool IsBracketed(std::string_view cell) { return cell.starts_with('(') || cell.starts_with('['); }

bool IsTime(std::string_view cell) { return cell == "t" || (NamesTime(cell) && !KnownUnit(cell)); }

// A row such as "s, %, °C", unlike "t, V, A".
bool AreUnits(std::span<const std::string> cells) {
  const auto is_unit = [](const std::string& cell) {
    return KnownUnit(cell) || IsBracketed(cell) || IsOneOf(Fold(cell), {"-", "unit", "units"});
  };
  const size_t units = std::ranges::count_if(cells, is_unit);
  return units > 0 && 2 * units >= std::ranges::count_if(cells, IsFilled) &&
         std::ranges::none_of(cells, IsTime);
}

class HeaderFinder {
 public:
  HeaderFinder(const Survey& survey, const Dialect& dialect)
      : survey_(survey), rows_(survey.rows), dialect_(dialect), typical_(rows_[survey.typical]) {}

  absl::StatusOr<Header> Find() const {
    if (std::optional<Header> header = NamedPairs()) return *std::move(header);
    if (std::optional<Header> header = BestAbove(survey_.typical)) return *std::move(header);
    // What looked like the first sample may be a number in the preamble, or a stale line in a
    // capture.
    for (size_t i = survey_.typical + 1; i + 1 < std::min(rows_.size(), survey_.typical + 4); ++i) {
      const std::optional<Names> names = Fit(i);
      if (names && names->size() > 1 + dialect_.stamped && !rows_[i].row->is_comment &&
          survey_.Values(rows_[i]) == dialect_.stamped && IsPerfect(*names)) {
        return At(i, *names);
      }
    }
    if (CountsColumns()) return At(0, Split(0, dialect_.separator));
    const Header none = None();
    if (none.first_row == 0 || dialect_.separator == Dialect::kBlanks) return none;
    const size_t above = none.first_row - 1;
    if (rows_[above].row->is_comment || survey_.Values(rows_[above]) > dialect_.stamped)
      return none;
    if (rows_[above].clues.size() < 2 + dialect_.stamped && !MayBeOneColumn()) return none;
    return absl::InvalidArgumentError(absl::StrFormat(
        "%d: the header names %d columns, but line %d has %d values. If its commas are decimal "
        "marks, save the file with semicolons, or give --separator ';' for a single column. If "
        "this is no header, give --header-line 0 or the header's line.",
        rows_[above].line(), rows_[above].clues.size(), typical_.line(), typical_.clues.size()));
  }

  absl::StatusOr<Header> OnLine(int line) const {
    if (line == 0) return None();
    for (size_t i = 0; i < survey_.typical; ++i) {
      if (rows_[i].line() == line) return At(i, Fit(i).value_or(Split(i, dialect_.separator)));
    }
    return absl::InvalidArgumentError(
        absl::StrCat(line, ": --header-line names a line that is empty."));
  }

 private:
  // Whether every row is like "1,5".
  bool MayBeOneColumn() const {
    return dialect_.separator == ',' && !dialect_.stamped &&
           std::all_of(&typical_, &rows_.back() + 1, [](const SurveyedRow& row) {
             return row.clues.size() <= 2 &&
                    row.row->line.text.find_first_of(". ") == std::string::npos;
           });
  }

  // Row `i` as names, up to its last one.
  Names Split(size_t i, char separator) const {
    Cells cells;
    Dialect{separator}.Split(WithoutCommentMark(dialect_.Body(rows_[i].row->line.text)), cells);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    Names names(dialect_.stamped);
    for (const std::string_view cell : cells) names.push_back(CellText(cell));
    return names;
  }

  // Row `i` as one name per column, if it can be read so.
  std::optional<Names> Fit(size_t i) const {
    const size_t stamps = dialect_.stamped;
    if (survey_.Values(rows_[i]) > stamps && !HasNumbersAsNames(i)) return {};
    const size_t needed = survey_.core.back() + 1;
    const Names own = Split(i, dialect_.separator);
    if (dialect_.separator != Dialect::kBlanks && own.size() >= needed &&
        (own.size() > 1 || typical_.clues.size() == 1)) {
      return own;
    }
    for (const char separator : {'\t', ';', ',', '|', dialect_.separator, Dialect::kBlanks}) {
      if (std::optional<Names> names = Spread(Split(i, separator), i)) return names;
    }
    return Spread(SplitAtWideGaps(i), i);
  }

  // "Time    Water level    Pump"
  Names SplitAtWideGaps(size_t i) const {
    Names names(dialect_.stamped);
    std::string_view rest = WithoutCommentMark(dialect_.Body(rows_[i].row->line.text));
    while (!(rest = Trim(rest)).empty()) {
      const size_t end = std::min({rest.find("  "), rest.find('\t'), rest.size()});
      names.emplace_back(rest.substr(0, end));
      rest.remove_prefix(end);
    }
    return names;
  }

  // Lays the names over the columns, if they are exactly as many as those that need one.
  std::optional<Names> Spread(Names names, size_t row) const {
    const size_t stamps = dialect_.stamped;
    const auto is_word = [](const auto& name) { return Examine(name).kind == CellKind::kText; };
    if (!std::all_of(names.begin() + stamps, names.end(), is_word)) return {};
    if (names.size() == 2 && names[0].ends_with(':') && !names[1].ends_with(':'))
      return {};  // "type: matrix"
    for (size_t i = row + 1; i <= std::max(survey_.typical, row + 1) && i < rows_.size(); ++i) {
      if (survey_.Values(rows_[i]) < survey_.core.size()) continue;
      const Cells& cells = rows_[i].row->cells;
      const size_t filled = std::ranges::count_if(cells, IsFilled);
      if (names.size() + 1 == filled && HasUnnamedFirstColumn()) names.insert(names.begin(), "");
      if (names.size() != filled) return {};
      Names spread;
      auto name = names.begin();
      for (const std::string_view cell : cells) spread.push_back(cell.empty() ? "" : *name++);
      return spread;
    }
    return {};
  }

  // R's row numbers, or a date that a space parts from its time.
  bool HasUnnamedFirstColumn() const {
    const std::string_view first = typical_.row->cells.front();
    const std::optional<ClockReading> clock = ParseClock(first);
    if (clock) return !clock->has_time && typical_.kind(1) == CellKind::kClock;
    return first == "1" && typical_.row->line.text.starts_with('"');
  }

  // An oscilloscope's "x-axis,1,2", which must not be a sample with a mistyped time.
  bool HasNumbersAsNames(size_t i) const {
    const Cells& cells = rows_[i].row->cells;
    return IsTime(cells[0]) && typical_.kind(0) != CellKind::kText &&
           std::ranges::all_of(rows_[i].clues, [](const CellClue& clue) {
             return clue.kind != CellKind::kClock && clue.mark == 0;
           });
  }

  // The "0,1,2" that pandas writes above unnamed columns of fractions.
  bool CountsColumns() const {
    if (rows_.size() < 2 || rows_[0].clues.size() < 2) return false;
    const Cells& cells = rows_[0].row->cells;
    const size_t index = cells[0].empty();
    for (size_t c = index; c < cells.size(); ++c) {
      if (cells[c] != absl::StrCat(c - index) || c >= rows_[1].clues.size() ||
          rows_[1].clues[c].mark == 0) {
        return false;
      }
    }
    return true;
  }

  // Every column has a name of its own, unlike in a row of units or of group names.
  bool IsPerfect(const Names& names) const {
    std::set<std::string_view> seen;
    return !AreUnits(names) && std::ranges::all_of(survey_.core, [&](size_t c) {
      if (c >= names.size() || names[c].empty()) return c == 0;
      return seen.insert(names[c]).second || NamesTime(names[c]);
    });
  }

  // The nearest row that fits, or a better one just above it.
  std::optional<Header> BestAbove(size_t row) const {
    std::optional<Header> nearest;
    size_t tries = 8;
    for (size_t i = row; i-- > 0 && tries > 0; tries -= nearest.has_value()) {
      const std::optional<Names> names = Fit(i);
      if (!names) continue;
      const bool has_time = std::ranges::any_of(*names, NamesTime);
      if (IsPerfect(*names) || (has_time && !AreUnits(*names))) return At(i, *names);
      if (!nearest) nearest = At(i, *names);
    }
    return nearest;
  }

  Header At(size_t row, Names names) const {
    size_t next = row + 1;
    if (next < rows_.size() && survey_.Values(rows_[next]) == dialect_.stamped) {
      Names units = Fit(next).value_or(Split(next, dialect_.separator));
      units.resize(std::min(units.size(), survey_.core.back() + 1));
      if (AreUnits(units)) AddUnits(units, names);
    }
    while (next < survey_.typical && IsPreamble(next)) ++next;
    return {rows_[row].line(), std::move(names), next};
  }

  static void AddUnits(const Names& units, Names& names) {
    for (size_t c = 0; c < std::min(units.size(), names.size()); ++c) {
      if (IsOneOf(units[c], {"", "-"}) || names[c].ends_with(')') || names[c].ends_with(']'))
        continue;
      names[c] += IsBracketed(units[c]) ? " " + units[c] : " (" + units[c] + ")";
    }
  }

  // Below the header: a row of words, or a setting whose name is where the data have nothing.
  bool IsPreamble(size_t i) const {
    const SurveyedRow& row = rows_[i];
    const bool has_values = std::any_of(row.clues.begin() + dialect_.stamped, row.clues.end(),
                                        [](const CellClue& clue) { return clue.is_value(); });
    if (survey_.Values(row) <= dialect_.stamped && (!has_values || survey_.Words(row) > 1)) {
      return true;
    }
    return row.kind(0) == CellKind::kText && typical_.kind(0) == CellKind::kEmpty;
  }

  // The data begin at the first row with a value in every core column. One that is cut short, as
  // at the start of a capture, is left out.
  Header None() const {
    size_t first = 0;
    while (survey_.Values(rows_[first]) < survey_.core.size() && !IsSampleWithFault(first)) ++first;
    return {.first_row = first};
  }

  bool IsSampleWithFault(size_t i) const {
    return rows_[i].row->cells.size() == typical_.row->cells.size() &&
           survey_.Values(rows_[i]) > survey_.Words(rows_[i]) + dialect_.stamped;
  }

  // TwinCAT Scope: "Name,level,Name,pump" above more such rows, then a time in milliseconds and a
  // value for each channel.
  std::optional<Header> NamedPairs() const {
    for (size_t i = survey_.typical; i-- > 0;) {
      Names names = Split(i, dialect_.separator);
      bool matches = names.size() >= typical_.clues.size() && names.size() % 2 == 0;
      for (size_t c = 0; matches && c < names.size(); c += 2) {
        matches = names[c] == "Name";
        names[c] = c == 0 ? "time (ms)" : absl::StrCat("time ", c / 2 + 1, " (ms)");
      }
      const auto is_sample_time = [](const SurveyedRow& row) {
        return row.row->cells[0].starts_with("SampleTime");
      };
      if (!matches || std::none_of(&rows_[i], &typical_, is_sample_time)) continue;
      size_t first = i;
      while (!rows_[first].clues[0].is_value() && first < survey_.typical) ++first;
      return Header{rows_[i].line(), std::move(names), first};
    }
    return {};
  }

  const Survey& survey_;
  const std::vector<SurveyedRow>& rows_;
  const Dialect& dialect_;
  const SurveyedRow& typical_;
};

}  // namespace

absl::StatusOr<Header> FindHeader(const Survey& survey, const Dialect& dialect,
                                  std::optional<int> line) {
  const HeaderFinder finder(survey, dialect);
  return line ? finder.OnLine(*line) : finder.Find();
}

}  // namespace flyball
