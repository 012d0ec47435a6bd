// What the operating system can do for a loop's timing. Each returns whether it was permitted.
#pragma once

namespace flyball {

inline constexpr int kLoopPriority = 50;
inline constexpr int kGuardianPriority = 60;  // So that it can end a loop that spins.

// Puts this thread ahead of all ordinary ones, or at least sharpens its timers.
bool UseRealTimePriority(int priority) noexcept;

// Keeps the memory that the process now has from being paged out.
bool LockMemory() noexcept;

}  // namespace flyball
