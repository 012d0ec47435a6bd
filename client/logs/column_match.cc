#include "client/logs/column_match.h"

#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/logs/words.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

// Ever looser views of a header.
std::string Exact(std::string_view header) { return std::string(header); }
std::string Name(std::string_view header) { return NameKey(SplitHeading(header).name); }
std::string LastPart(std::string_view header) {
  return Name(header.substr(header.find_last_of(".\\") + 1));
}

std::string Listing(const std::vector<LogColumn>& columns, std::span<const size_t> chosen) {
  std::string list;
  for (const size_t c : chosen.first(std::min<size_t>(chosen.size(), 30))) {
    const std::string number = columns[c].number > 0 ? absl::StrCat(columns[c].number, " ") : "";
    absl::StrAppend(&list, list.empty() ? "" : ", ", number, Quoted(columns[c].header));
  }
  return chosen.size() > 30 ? list + " and more" : list;
}

absl::Status Missing(const std::string& file, const std::vector<LogColumn>& columns,
                     const Signal& signal, const std::string& wanted) {
  std::vector<size_t> all(columns.size());
  for (size_t c = 0; c < all.size(); ++c) all[c] = c;
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s has no column %s for the signal %s. Its columns are %s. Set the signal's `column` in the "
      "rig file to one of these.",
      file, wanted, signal.name, Listing(columns, all)));
}

// The "A" of "Pump A" is not amperes if there is a "Pump B".
void AddSiblings(const std::vector<LogColumn>& columns, const Signal& signal,
                 const std::string& key, std::vector<size_t>& matches) {
  const LogColumn& match = columns[matches[0]];
  if (match.header.ends_with(')') || match.header.ends_with(']') ||
      KnownUnit(match.unit) == KnownUnit(signal.unit))
    return;
  const size_t length = NameKey(match.header).size();
  for (size_t c = 0; c < columns.size(); ++c) {
    const std::string other = NameKey(columns[c].header);
    if (c != matches[0] && other.size() == length && other.starts_with(key)) matches.push_back(c);
  }
}

absl::Status CheckUnit(const std::string& file, const LogColumn& column, const Signal& signal) {
  const std::string asked = SplitHeading(signal.column).unit;
  const std::string& expected = asked.empty() ? signal.unit : asked;
  const std::optional<std::string> theirs = KnownUnit(column.unit);
  const std::optional<std::string> ours = KnownUnit(expected);
  if (!theirs || !ours || theirs == ours || (*theirs == "°" && ours->starts_with("°"))) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s: column %s is in %s, but the signal %s is in %s. Convert the values, or set `column = "
      "%s` in the rig file to take them as they are.",
      file, Quoted(column.header), column.unit, signal.name, expected,
      column.number > 0 ? absl::StrCat(column.number) : Quoted(column.header)));
}

}  // namespace

absl::StatusOr<size_t> FindColumn(const std::string& file, const std::vector<LogColumn>& columns,
                                  const Signal& signal) {
  if (signal.column_number > 0) {
    const auto found = std::ranges::find(columns, signal.column_number, &LogColumn::number);
    if (found != columns.end()) return found - columns.begin();
    return Missing(file, columns, signal, absl::StrCat(signal.column_number));
  }
  const std::string& wanted = signal.column.empty() ? signal.name : signal.column;
  using View = std::string (*)(std::string_view);
  const std::pair<View, View> attempts[] = {
      {Exact, Exact},      {Fold, Fold},    {NameKey, NameKey}, {NameKey, Name},
      {NameKey, LastPart}, {Name, NameKey}, {Name, Name}};
  for (const auto& [view_wanted, view_header] : attempts) {
    // Only brackets mark a unit in the wanted name: the signal "tank_a" is not the column "tank".
    if (view_wanted == Name && !wanted.ends_with(')') && !wanted.ends_with(']')) break;
    const std::string key = view_wanted(wanted);
    std::vector<size_t> matches;
    for (size_t c = 0; c < columns.size() && !key.empty(); ++c) {
      if (view_header(columns[c].header) == key) matches.push_back(c);
    }
    if (matches.empty()) continue;
    if (view_header == Name && matches.size() == 1) AddSiblings(columns, signal, key, matches);
    if (matches.size() > 1) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "%s has several columns that could be the signal %s: %s. Set the signal's `column` in "
          "the rig file to one of them.",
          file, signal.name, Listing(columns, matches)));
    }
    if (view_header == Exact || view_header == Fold) return matches[0];
    RETURN_IF_ERROR(CheckUnit(file, columns[matches[0]], signal));
    return matches[0];
  }
  return Missing(file, columns, signal, Quoted(wanted));
}

}  // namespace flyball
