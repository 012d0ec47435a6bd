#pragma once

#include <semaphore.h>

#include <chrono>

#include "gateway/instant.h"

namespace flyball {

// Time for the loop, which tests replace.
class Clock {
 public:
  Clock() { sem_init(&woken_, 0, 0); }
  Clock(const Clock&) = delete;
  virtual ~Clock() { sem_destroy(&woken_); }

  virtual Instant Now() noexcept { return flyball::Now(); }

  // May return early.
  virtual void SleepUntil(Instant instant) noexcept {
    const long long ns = std::chrono::nanoseconds(instant.time_since_epoch()).count();
    const timespec until = {static_cast<time_t>(ns / 1'000'000'000),
                            static_cast<long>(ns % 1'000'000'000)};
    sem_clockwait(&woken_, CLOCK_MONOTONIC, &until);
  }

  // Cuts the present sleep short, or the next. For any thread.
  void Wake() noexcept { sem_post(&woken_); }

 private:
  sem_t woken_;
};

}  // namespace flyball
