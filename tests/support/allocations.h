#pragma once

#include <functional>

namespace flyball {

// How often this thread calls malloc, and so `new`, while it runs `work`.
int CountAllocations(const std::function<void()>& work);

}  // namespace flyball
