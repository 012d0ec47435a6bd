// Lines of text on a serial port, for both ends of the wire. Nothing here allocates.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "control/rig/link_spec.h"

namespace flyball {

inline constexpr int kLineProtocolVersion = 1;

// How many values a line of Flyball's protocol needs to carry `channels`.
int LinePlaces(const std::vector<Channel>& channels) noexcept;

// A line being put together. Text past its capacity, which no rig file reaches, is dropped.
class LineText {
 public:
  LineText& Clear() noexcept;
  LineText& Text(std::string_view text) noexcept;
  // Never with an exponent, which many boards cannot read.
  LineText& Number(double value, int decimals = 0) noexcept;
  // `values` and `channels` are indexed by the fields' signals.
  LineText& Fill(const LineTemplate& pattern, std::span<const double> values,
                 std::span<const Channel> channels) noexcept;
  // Ends a line of Flyball's protocol with "*", its CRC in hexadecimal, and a newline.
  LineText& Seal() noexcept;

  std::string_view text() const noexcept { return {text_.data(), size_}; }

 private:
  std::array<char, 8192> text_;
  std::size_t size_ = 0;
};

// A line of Flyball's protocol without its checksum, if that is right.
std::optional<std::string_view> Unseal(std::string_view line) noexcept;

// Removes a number, and blanks before it, from the front of `text`. "nan", "inf" and Arduino's
// "ovf" are numbers that are not finite.
std::optional<double> TakeNumber(std::string_view& text) noexcept;
// Removes the next word, and blanks before it.
std::string_view TakeWord(std::string_view& text) noexcept;

// Whether all of `line` fits `pattern`, whatever its blanks. Only then are the numbers stored, at
// their signals' places in `values` unless that is empty.
bool Match(const LineTemplate& pattern, std::string_view line,
           std::span<double> values = {}) noexcept;

}  // namespace flyball
