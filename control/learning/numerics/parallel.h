#pragma once

#include <functional>

#include "control/learning/context.h"

namespace flyball {

// Runs task(0) to task(count − 1) on the context's threads; a call from inside a task uses those
// that are idle. Give each task its own result and combine them in order afterwards, so that the
// sum does not depend on the number of threads.
void ParallelFor(const Context& context, int count, const std::function<void(int)>& task);

}  // namespace flyball
