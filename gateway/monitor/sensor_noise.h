#pragma once

#include <algorithm>
#include <cmath>

namespace flyball {

// What a sensor's own readings show of its noise.
class SensorNoise {
 public:
  void Add(double reading) noexcept {
    const double change = std::isnan(last_) ? 0 : reading - last_;
    last_ = reading;
    if (change == 0) {
      ++repeats_;
      return;
    }
    // The limit keeps a step or a wild reading from counting as noise.
    const double bend = std::abs(change - last_change_) / 2;
    changes_ = std::min(changes_ + 1, kMemory);
    deviation_ += (std::min(bend, changes_ > 4 ? 4 * deviation_ : bend) - deviation_) / changes_;
    resolution_ = std::min(resolution_, std::abs(change));
    jitter_ += ((change * last_change_ < 0) - jitter_) / kMemory;
    longest_rest_ = std::max<double>(repeats_, 0.99 * longest_rest_);
    shortest_rest_ = std::min(shortest_rest_, repeats_);
    last_change_ = change;
    repeats_ = 0;
  }

  double change() const noexcept { return repeats_ > 0 ? 0 : last_change_; }
  // The standard deviation, roughly, and the smallest step that the reading has taken.
  double deviation() const noexcept { return deviation_; }
  double resolution() const noexcept { return std::isinf(resolution_) ? 0 : resolution_; }
  long repeats() const noexcept { return repeats_; }
  // The samples between fresh readings.
  int interval() const noexcept { return shortest_rest_ == kNever ? 1 : shortest_rest_ + 1; }

  // Whether a reading that used to jitter has stood still for much longer than it ever did.
  bool frozen() const noexcept { return jitter_ > 0.25 && repeats_ > 8 + 5 * longest_rest_; }

 private:
  static constexpr double kMemory = 16;  // Readings.
  static constexpr long kNever = 1L << 60;

  double last_ = NAN;
  double last_change_ = 0;
  double changes_ = 0;
  double deviation_ = 0;
  double resolution_ = INFINITY;
  double jitter_ = 0;  // The share of changes that reverse the one before.
  double longest_rest_ = 0;
  long shortest_rest_ = kNever;
  long repeats_ = 0;
};

}  // namespace flyball
