// Dates and times of day, as seconds since the first one.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "client/logs/log_options.h"

namespace flyball {

struct ClockReading {
  bool has_date = false;
  std::array<int, 3> date = {};  // As written, or year, month, day when `date_is_ordered`.
  bool date_is_ordered = false;

  bool has_time = false;
  int64_t nanoseconds = 0;     // Since midnight, in UTC if a zone is given.
  bool lacks_hours = false;    // 12:34.5
  bool may_be_either = false;  // 12:34, read as hours and minutes.
};

// Reads 2024-03-01T10:00:00.5+01:00, 01.03.2024 10:00:00,5, 1 Mar 2024, 3:04:05 PM and the like.
std::optional<ClockReading> ParseClock(std::string_view text);

// Whether `text` starts like 20240301T100000 or 20240301100000.
bool IsCompactClock(std::string_view text);

// Follows one column down a file. It keeps every order of day, month and year that fits the dates
// so far, since the order matters only once the date changes, and the change then shows it.
class Stopwatch {
 public:
  explicit Stopwatch(const LogOptions& options);

  // Nothing for a reading unlike the first, and an error if it could mean two things.
  absl::StatusOr<std::optional<double>> Elapsed(ClockReading reading);

  // Unless it has started, counts from the same moment as `other`, if that one follows dates.
  void JoinIfNew(const Stopwatch& other) {
    if (!first_ && other.first_ && other.first_->has_date && other.first_->has_time) *this = other;
  }

 private:
  struct Order {
    std::array<int, 3> places;  // Of the year, the month and the day.
    bool possible = true;
    int64_t first_day = 0;
  };

  absl::StatusOr<std::optional<int64_t>> DaysSinceFirst(const ClockReading& reading);

  std::array<Order, 3> orders_ = {{{{0, 1, 2}}, {{2, 1, 0}}, {{2, 0, 1}}}};
  std::optional<double> last_field_s_;  // From --time-unit, for times like 12:34.
  std::optional<ClockReading> first_;
  ClockReading previous_;
  int64_t days_ = 0;
  double wraps_ns_ = 0;
};

}  // namespace flyball
