#include "client/logs/text/cell.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "client/logs/text/clock.h"
#include "client/logs/words.h"

namespace flyball {
namespace {

constexpr size_t kMaxNumberBytes = 400;

// True for "1,200" and "12 345 678": one to three digits, then groups of three.
bool IsGrouped(std::string_view whole, char mark) {
  if (whole.starts_with('-')) whole.remove_prefix(1);
  if (whole.size() < 5 || whole.size() % 4 == 0 || whole.front() == '0') return false;
  for (size_t i = 0; i < whole.size(); ++i) {
    const bool fits =
        (whole.size() - i) % 4 == 0 ? whole[i] == mark : absl::ascii_isdigit(whole[i]);
    if (!fits) return false;
  }
  return true;
}

bool ReadNumber(std::string_view written, Cell& cell) {
  if (written.starts_with('+') && !written.starts_with("+-")) written = Trim(written.substr(1));
  thread_local std::string text;
  text = written;
  while (text.starts_with("- ")) text.erase(1, 1);  // Loggers pad between the sign and the digits.
  if (!std::ranges::all_of(text, absl::ascii_isascii)) {
    text = absl::StrReplaceAll(Fold(text), {{"−", "-"}, {"’", "'"}});
  }
  const auto is_mark = [](char c) { return c == '.' || c == ',' || c == ' ' || c == '\''; };
  auto mark = std::ranges::find_if(text, is_mark);
  // Only a lone point or comma can be a decimal mark.
  if (mark != text.end() &&
      (*mark == ' ' || *mark == '\'' || std::any_of(mark + 1, text.end(), is_mark))) {
    const char group = *mark;
    const auto ends_whole = [&](char c) { return c != group && is_mark(c); };
    const auto end = std::ranges::find_if(text, ends_whole);
    if (!IsGrouped({text.begin(), end}, group)) return false;
    text.erase(std::remove(text.begin(), end, group), end);
    cell.grouped = group == '.' || group == ',';
    mark = std::ranges::find_if(text, [](char c) { return c == '.' || c == ','; });
    if (cell.grouped) cell.mark = group == '.' ? ',' : '.';
  }
  if (mark != text.end()) {
    cell.may_group = IsGrouped(text, *mark);
    cell.mark = std::exchange(*mark, '.');
  }
  return ParsePlainNumber(text, cell.value);
}

}  // namespace

Cell Examine(std::string_view text, std::string_view time_format) {
  if (text.size() > kMaxNumberBytes) return {CellKind::kText};
  if (Cell cell = {CellKind::kNumber}; ReadNumber(text, cell)) {
    // 20240301100000
    return cell.value > 2e13 && ParseClock(text) ? Cell{CellKind::kClock} : cell;
  }
  const std::string word = Fold(text);
  if (IsOneOf(word, {"", "nan", "-nan", "-nan(ind)", "na", "n/a", "#n/a", "#nv", "null", "none",
                     "undefined", "unavailable", "unknown"})) {
    return {};
  }
  if (IsOneOf(word, {"true", "on", "wahr"})) return {CellKind::kSwitch, 1};
  if (IsOneOf(word, {"false", "off", "falsch"})) return {CellKind::kSwitch, 0};
  const size_t digit = text.find_first_of("0123456789");
  if (digit == text.npos) return {CellKind::kText};
  for (size_t at = digit + 1; at < text.size(); ++at) {
    if (!absl::ascii_isdigit(text[at - 1]) || absl::ascii_isdigit(text[at])) continue;
    Cell cell = {.kind = CellKind::kNumber, .unit = std::string(Trim(text.substr(at)))};
    if (KnownUnit(cell.unit) && ReadNumber(text.substr(0, at), cell)) return cell;
  }
  return {ParseClock(text, time_format) ? CellKind::kClock : CellKind::kText};
}

}  // namespace flyball
