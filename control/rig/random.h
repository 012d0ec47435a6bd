#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace flyball {

// Seeded random numbers that are the same with every standard library (SplitMix64).
class Random {
 public:
  // Different streams of one seed are independent.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) noexcept : state_(seed) {
    state_ = Bits() ^ (stream * 0xD1342543DE82EF95);
  }

  std::uint64_t Bits() noexcept {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  double Uniform(double low = 0, double high = 1) noexcept {
    return low + (high - low) * static_cast<double>(Bits() >> 11) * 0x1p-53;
  }

  // From 0 to count − 1.
  int Below(int count) noexcept { return static_cast<int>(Bits() % count); }

  double Normal() noexcept {
    const double radius = std::sqrt(-2 * std::log(1 - Uniform()));
    return radius * std::cos(2 * std::numbers::pi * Uniform());
  }

 private:
  std::uint64_t state_;
};

}  // namespace flyball
