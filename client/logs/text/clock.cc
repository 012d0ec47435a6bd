#include "client/logs/text/clock.h"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/time/civil_time.h"
#include "client/logs/words.h"

namespace flyball {
namespace {

constexpr int64_t kSecond = 1'000'000'000;
constexpr int64_t kHour = 3600 * kSecond;
constexpr int64_t kDay = 24 * kHour;

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }

  bool Skip(std::string_view characters) {
    if (done() || characters.find(rest_.front()) == characters.npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool SkipOneOf(std::initializer_list<std::string_view> texts) {
    const auto* found = std::ranges::find_if(texts, [&](auto t) { return rest_.starts_with(t); });
    if (found != texts.end()) rest_.remove_prefix(found->size());
    return found != texts.end();
  }

  void SkipAll(std::string_view characters) {
    while (Skip(characters)) continue;
  }

  std::optional<int> Integer(size_t max_digits) {
    const std::string_view digits = Take(absl::ascii_isdigit);
    if (digits.empty() || digits.size() > max_digits) return {};
    int value = 0;
    for (const char digit : digits) value = 10 * value + (digit - '0');
    return value;
  }

  // The digits after a decimal mark.
  int64_t Nanoseconds() {
    int64_t value = 0;
    int64_t place = kSecond;
    for (const char digit : Take(absl::ascii_isdigit)) value += (digit - '0') * (place /= 10);
    return value;
  }

  std::string Word() { return Fold(Take(absl::ascii_isalpha)); }

 private:
  std::string_view Take(bool (*belongs)(unsigned char)) {
    const std::string_view taken(rest_.begin(), std::ranges::find_if_not(rest_, belongs));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

std::optional<int> Month(std::string_view word) {
  constexpr std::string_view kNames = "jan feb mar apr may jun jul aug sep oct nov dec ";
  const size_t at = word.size() < 3 ? kNames.npos : kNames.find(word.substr(0, 3));
  if (at == kNames.npos) return {};
  return at / 4 + 1;
}

bool ScanDate(Scanner& in, ClockReading& reading) {
  if (Scanner rest = in;
      IsOneOf(rest.Word().substr(0, 3), {"mon", "tue", "wed", "thu", "fri", "sat", "sun"})) {
    rest.SkipAll(", ");
    in = rest;
  }
  int named_month = -1;
  bool spaced = false;
  for (int i = 0; i < 3; ++i) {
    if (i > 0 && !in.Skip("-/.")) {
      if (!in.Skip(", ")) return false;
      spaced = true;
    }
    in.Skip(" ");
    const std::string word = in.Word();
    const std::optional<int> field = word.empty() ? in.Integer(4) : Month(word);
    if (!field) return false;
    if (!word.empty()) named_month = i;
    reading.date[i] = *field;
  }
  const auto [a, b, c] = reading.date;
  if (spaced && named_month < 0) return false;
  reading.date_is_ordered = a > 31 || named_month >= 0;
  if (named_month == 0) reading.date = {c, a, b};
  if (named_month == 1 && a <= 31) reading.date = {c, b, a};
  return reading.date[1] >= 1 && reading.date[1] <= 31;
}

bool ScanZone(Scanner& in, ClockReading& reading) {
  in.Skip(" ");
  const std::string name = in.Word();
  if (name == "cest" || name == "bst" || (name.size() == 3 && name.ends_with("dt"))) {
    reading.nanoseconds -= kHour;  // Only the change to and from summer time matters.
  } else if (!IsOneOf(name, {"", "z", "utc"}) && !(name.size() == 3 && name.ends_with('t'))) {
    return false;
  }
  const int sign = in.Skip("+") ? 1 : in.Skip("-") ? -1 : 0;
  if (sign == 0) return true;
  const std::optional<int> hours = in.Integer(4);
  if (!hours) return false;
  const int minutes = in.Skip(":")  ? *hours * 60 + in.Integer(2).value_or(0)
                      : *hours > 14 ? *hours / 100 * 60 + *hours % 100
                                    : *hours * 60;
  reading.nanoseconds -= sign * minutes * 60 * kSecond;
  return true;
}

// The hours to add for AM or PM in the spellings of spreadsheets, before the time or after it.
std::optional<int> ScanHalfOfDay(Scanner& in) {
  Scanner rest = in;
  rest.SkipAll(" \u00A0\u202F");
  const bool is_early =
      rest.SkipOneOf({"AM", "am", "a.m.", "a. m.", "a.\u00A0m.", "오전 ", "上午 "});
  if (!is_early && !rest.SkipOneOf({"PM", "pm", "p.m.", "p. m.", "p.\u00A0m.", "오후 ", "下午 "})) {
    return {};
  }
  in = rest;
  return is_early ? 0 : 12;
}

bool ScanTime(Scanner& in, ClockReading& reading) {
  std::optional<int> half = ScanHalfOfDay(in);
  std::optional<int> hours = in.Integer(4);
  const bool is_dotted = reading.has_date && in.Skip(".");  // Finnish and Danish.
  if (!hours || (!is_dotted && !in.Skip(":"))) return false;
  const std::optional<int> minutes = in.Integer(2);
  const bool has_seconds = in.Skip(is_dotted ? "." : ":");
  const std::optional<int> seconds = has_seconds ? in.Integer(2) : 0;
  if (!minutes || !seconds || *minutes > 59 || *seconds > 60 || is_dotted > has_seconds)
    return false;
  const bool has_fraction = in.Skip(has_seconds ? ".,:;" : ".,:");
  const int64_t fraction = has_fraction ? in.Nanoseconds() : 0;

  if (!half) half = ScanHalfOfDay(in);
  if (half) hours = *hours % 12 + *half;
  reading.lacks_hours = !has_seconds && has_fraction;
  reading.may_be_either = !has_seconds && !has_fraction && !half && !reading.has_date;
  const int64_t whole = int64_t{*hours} * 60 + *minutes;
  reading.nanoseconds += (reading.lacks_hours ? whole : whole * 60 + *seconds) * kSecond + fraction;
  return ScanZone(in, reading);
}

// As Python prints a duration: "1 day, 0:00:05" or "0 days 00:00:05".
bool ScanDays(Scanner& in, ClockReading& reading) {
  const std::optional<int> days = in.Integer(4);
  if (!days || !in.SkipOneOf({" days ", " days, ", " day, "})) return false;
  reading.nanoseconds = *days * kDay;
  return true;
}

std::string Punctuated(std::string_view compact) {
  std::string text(compact);
  if (!absl::ascii_isdigit(text[8])) text.erase(8, 1);
  return text.insert(12, ":").insert(10, ":").insert(8, " ").insert(6, "-").insert(4, "-");
}

std::optional<int64_t> DayNumber(int year, int month, int day) {
  const absl::CivilDay date(year < 100 ? year + 2000 : year, month, day);
  if (date.month() != month || date.day() != day) return {};
  return date - absl::CivilDay();
}

}  // namespace

bool IsCompactClock(std::string_view text) {
  if (text.size() < 14 || !text.starts_with("20")) return false;
  const std::string_view time = text.substr(8 + IsOneOf(text.substr(8, 1), {"T", "_", "-"}));
  const auto digits = [](std::string_view part) {
    return std::ranges::find_if_not(part, absl::ascii_isdigit) - part.begin();
  };
  return digits(text) >= 8 && digits(time) == 6;
}

std::optional<ClockReading> ParseClock(std::string_view text) {
  if (text.size() < 4 || text.size() > 64) return {};
  if (IsCompactClock(text)) return ParseClock(Punctuated(text));
  ClockReading reading;
  Scanner in(text);
  in.SkipOneOf({"DT#", "LDT#", "DTL#", "TOD#"});  // IEC 61131-3.
  if (Scanner rest = in; ScanDate(rest, reading)) {
    reading.has_date = true;
    rest.Skip(".");
    if (rest.done()) return reading;
    rest.SkipAll("T ,_-");
    in = rest;
  } else if (rest = in; ScanDays(rest, reading)) {
    in = rest;
  }
  reading.has_time = ScanTime(in, reading) && in.done();
  if (!reading.has_time) return {};
  return reading;
}

Stopwatch::Stopwatch(const LogOptions& options) : last_field_s_(SecondsPer(options.time_unit)) {
  constexpr std::string_view kNames[] = {"ymd", "dmy", "mdy"};
  for (size_t i = 0; i < orders_.size(); ++i) {
    orders_[i].possible = options.date_order.empty() || options.date_order == kNames[i];
  }
}

absl::StatusOr<std::optional<int64_t>> Stopwatch::DaysSinceFirst(const ClockReading& reading) {
  std::array<Order, 3> orders = orders_;
  std::vector<int64_t> candidates;
  for (Order& order : orders) {
    const auto [y, m, d] = reading.date_is_ordered ? std::array{0, 1, 2} : order.places;
    const std::optional<int64_t> day = DayNumber(reading.date[y], reading.date[m], reading.date[d]);
    order.possible = order.possible && day.has_value();
    if (!order.possible) continue;
    if (!first_) order.first_day = *day;
    candidates.push_back(*day - order.first_day);
  }
  if (candidates.empty()) return std::nullopt;
  orders_ = orders;
  if (std::ranges::min(candidates) == std::ranges::max(candidates)) return candidates.front();
  // A log goes on within days, not in the next month or year.
  std::erase_if(candidates, [&](int64_t days) { return days <= days_ || days > days_ + 7; });
  if (!candidates.empty()) return std::ranges::min(candidates);
  return absl::InvalidArgumentError(
      "could have its day, month and year in more than one order. Give --date-order dmy, mdy or "
      "ymd");
}

absl::StatusOr<std::optional<double>> Stopwatch::Elapsed(ClockReading reading) {
  if (first_ && reading.has_date != first_->has_date) return std::nullopt;
  if (reading.may_be_either && !last_field_s_) {
    return absl::InvalidArgumentError(
        "could be hours and minutes, or minutes and seconds. Give --time-unit min or "
        "--time-unit s");
  }
  if (reading.may_be_either && last_field_s_ == 1) {
    reading.nanoseconds /= 60;
    reading.lacks_hours = true;
  }
  if (reading.has_date && (!first_ || reading.date != previous_.date)) {
    const absl::StatusOr<std::optional<int64_t>> days = DaysSinceFirst(reading);
    if (!days.ok()) return days.status();
    if (!*days) return std::nullopt;
    days_ = **days;
  }
  // Without a date, a clock starts again at midnight, or on the hour if it shows no hours.
  const int64_t turn = reading.lacks_hours ? kHour : kDay;
  if (first_ && !reading.has_date && previous_.nanoseconds - reading.nanoseconds > turn * 3 / 4) {
    wraps_ns_ += turn;
  }
  if (!first_) first_ = reading;
  previous_ = reading;
  const double days_ns = static_cast<double>(days_) * kDay;
  return (days_ns + wraps_ns_ + (reading.nanoseconds - first_->nanoseconds)) / kSecond;
}

}  // namespace flyball
