// Monotonic time, which setting the wall clock does not affect.
#pragma once

#include <chrono>

namespace flyball {

using Instant = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

inline Duration FromSeconds(double seconds) noexcept {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

inline double ToSeconds(Duration duration) noexcept {
  return std::chrono::duration<double>(duration).count();
}

inline Instant Now() noexcept { return std::chrono::steady_clock::now(); }

inline Instant After(double seconds, Instant start = Now()) noexcept {
  return start + FromSeconds(seconds);
}

}  // namespace flyball
