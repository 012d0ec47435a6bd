#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace flyball {

// Quantiles of durations from 0.1 µs to minutes, to about 4 %, in fixed memory.
class Histogram {
 public:
  void Add(double seconds) noexcept {
    const int bin = std::ceil(kBinsPerOctave * std::log2(std::max(seconds / kLeast, 1.0)));
    ++bins_[std::min<int>(bin, bins_.size() - 1)];
    ++count_;
    max_ = std::max(max_, seconds);
  }

  double Quantile(double share) const noexcept {
    std::int64_t below = 0;
    for (int bin = 0; bin < bins_.size(); ++bin) {
      below += bins_[bin];
      if (below >= share * count_) return std::min(kLeast * std::exp2(bin / kBinsPerOctave), max_);
    }
    return max_;
  }

  double max() const noexcept { return max_; }
  std::int64_t count() const noexcept { return count_; }

 private:
  static constexpr double kLeast = 1e-7;
  static constexpr double kBinsPerOctave = 16;

  std::array<std::int64_t, 512> bins_ = {};
  std::int64_t count_ = 0;
  double max_ = 0;
};

}  // namespace flyball
