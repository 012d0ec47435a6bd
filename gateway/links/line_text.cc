#include "gateway/links/line_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "gateway/links/crc.h"

namespace flyball {
namespace {

constexpr std::string_view kBlanks = " \t";

void SkipBlanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
}

bool TakeLiteral(std::string_view& text, std::string_view literal) {
  std::string_view rest = text;
  for (const char c : literal) {
    if (kBlanks.find(c) != kBlanks.npos) continue;
    SkipBlanks(rest);
    if (!rest.starts_with(c)) return false;
    rest.remove_prefix(1);
  }
  text = rest;
  return true;
}

// Skips what "{}" stands for: everything before the text that follows it.
void SkipAnything(std::string_view& line, std::string_view following, bool last) {
  if (following.find_first_not_of(kBlanks) == following.npos) {
    if (last) line = {};
    TakeWord(line);
    return;
  }
  for (std::string_view rest = line; !line.empty() && !TakeLiteral(rest, following); rest = line) {
    line.remove_prefix(1);
    SkipBlanks(line);
  }
}

bool Scan(const LineTemplate& pattern, std::string_view line, std::span<double> values) {
  for (std::size_t i = 0; i < pattern.fields.size(); ++i) {
    const LineTemplate::Field& field = pattern.fields[i];
    if (!TakeLiteral(line, field.before)) return false;
    const bool last = i + 1 == pattern.fields.size();
    const std::string_view following = last ? pattern.end : pattern.fields[i + 1].before;
    if (field.signal < 0) {
      SkipAnything(line, following, last);
      continue;
    }
    const std::optional<double> number = TakeNumber(line);
    // "23.24.1" is two replies run together, not 23.24 and .1.
    if (!number || (line.starts_with('.') && !following.starts_with('.'))) return false;
    if (!values.empty()) values[field.signal] = *number;
  }
  return TakeLiteral(line, pattern.end) && TakeWord(line).empty();
}

}  // namespace

int LinePlaces(const std::vector<Channel>& channels) noexcept {
  return std::ranges::max_element(channels, {}, &Channel::index)->index + 1;
}

LineText& LineText::Clear() noexcept {
  size_ = 0;
  return *this;
}

LineText& LineText::Text(std::string_view text) noexcept {
  size_ += text.copy(text_.data() + size_, text_.size() - size_);
  return *this;
}

LineText& LineText::Number(double value, int decimals) noexcept {
  const auto [end, error] = std::to_chars(text_.data() + size_, text_.data() + text_.size(), value,
                                          std::chars_format::fixed, decimals);
  if (error == std::errc()) size_ = end - text_.data();
  return *this;
}

LineText& LineText::Fill(const LineTemplate& pattern, std::span<const double> values,
                         std::span<const Channel> channels) noexcept {
  for (const LineTemplate::Field& field : pattern.fields) {
    Text(field.before);
    field.signal < 0 ? Number(0) : Number(values[field.signal], channels[field.signal].decimals);
  }
  return Text(pattern.end);
}

LineText& LineText::Seal() noexcept {
  char ending[8];
  std::snprintf(ending, sizeof ending, "*%04X\n", Crc16(text()));
  return Text(ending);
}

std::optional<std::string_view> Unseal(std::string_view line) noexcept {
  constexpr std::size_t kDigits = 4;
  if (line.size() <= kDigits || line[line.size() - kDigits - 1] != '*') return {};
  const std::string_view body = line.substr(0, line.size() - kDigits - 1);
  const char* end = line.data() + line.size();
  unsigned crc = 0;
  if (std::from_chars(end - kDigits, end, crc, 16).ptr != end || crc != Crc16(body)) return {};
  return body;
}

std::optional<double> TakeNumber(std::string_view& text) noexcept {
  std::string_view rest = text;
  SkipBlanks(rest);
  if (rest.starts_with('+')) rest.remove_prefix(1);
  double value = NAN;
  if (rest.starts_with("ovf")) {
    text = rest.substr(3);
    return value;
  }
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
  if (error == std::errc::invalid_argument) return {};
  text = rest.substr(end - rest.data());
  return value;
}

std::string_view TakeWord(std::string_view& text) noexcept {
  SkipBlanks(text);
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text.remove_prefix(word.size());
  return word;
}

bool Match(const LineTemplate& pattern, std::string_view line, std::span<double> values) noexcept {
  return Scan(pattern, line, {}) && (values.empty() || Scan(pattern, line, values));
}

}  // namespace flyball
