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

std::string_view TrailingUnit(std::string_view cell) {
  if (cell.size() > kMaxNumberBytes) return {};
  for (size_t at = 1; at < cell.size(); ++at) {
    const char c = cell[at];
    const bool follows_number = absl::ascii_isdigit(cell[at - 1]) || cell[at - 1] == ' ';
    if (follows_number && !absl::ascii_isdigit(c) && c != '.' && c != ',' && c != ' ' &&
        KnownUnit(cell.substr(at))) {
      return cell.substr(at);
    }
  }
  return {};
}

}  // namespace

std::optional<double> ParseStyledNumber(std::string_view cell, const NumberStyle& style) {
  if (cell.size() > kMaxNumberBytes) return {};
  if (cell.ends_with(style.unit)) cell = Trim(cell.substr(0, cell.size() - style.unit.size()));
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell = Trim(cell.substr(1));
  thread_local std::string text;
  text = cell;
  while (text.starts_with("- ")) text.erase(1, 1);  // Loggers pad between the sign and the digits.
  if (!std::ranges::all_of(text, absl::ascii_isascii)) {
    text = absl::StrReplaceAll(Fold(text), {{"−", "-"}, {"’", "'"}});
  }
  const size_t decimal_at = text.find(style.decimal);
  const char other_mark = style.decimal == '.' ? ',' : '.';
  for (const char mark : {other_mark, ' ', '\''}) {
    if (text.find(mark) == text.npos) continue;
    if (mark == other_mark && decimal_at == text.npos && !style.grouped) return {};
    if (!IsGrouped(std::string_view(text).substr(0, decimal_at), mark)) return {};
    if (text.find(mark, decimal_at) != text.npos) return {};
    std::erase(text, mark);
    break;
  }
  std::ranges::replace(text, style.decimal, '.');
  double value = 0;
  if (!ParsePlainNumber(text, value)) return {};
  return value;
}

bool MeansNoValue(std::string_view cell) {
  return cell.size() <= 9 && IsOneOf(Fold(cell), {"", "nan", "-nan", "-nan(ind)", "na", "n/a",
                                                  "#n/a", "#nv", "null", "none", "undefined"});
}

std::optional<double> ParseSwitch(std::string_view cell) {
  if (cell.size() > 6) return {};
  const std::string word = Fold(cell);
  if (IsOneOf(word, {"true", "on", "wahr"})) return 1;
  if (IsOneOf(word, {"false", "off", "falsch"})) return 0;
  return {};
}

CellClue Examine(std::string_view cell) {
  if (MeansNoValue(cell)) return {};
  if (std::ranges::none_of(cell, absl::ascii_isdigit) &&
      std::ranges::all_of(cell, absl::ascii_isascii)) {
    return {ParseSwitch(cell) ? CellKind::kSwitch : CellKind::kText};
  }
  if (IsCompactClock(cell) && ParseClock(cell)) return {CellKind::kClock};
  const std::string_view unit = TrailingUnit(cell);
  const std::string_view number = Trim(cell.substr(0, cell.size() - unit.size()));
  const size_t at = number.find_last_of(".,");
  const char mark = at == number.npos ? '\0' : number[at];
  const char other = mark == ',' ? '.' : ',';
  if (ParseStyledNumber(number, {mark == ',' ? ',' : '.'})) {
    return {CellKind::kNumber, mark, IsGrouped(number, mark), number.find(other) != number.npos,
            unit};
  }
  if (IsGrouped(number, mark)) return {CellKind::kNumber, other, false, true, unit};  // 1,200,000
  return {ParseClock(cell) ? CellKind::kClock : CellKind::kText};
}

}  // namespace flyball
