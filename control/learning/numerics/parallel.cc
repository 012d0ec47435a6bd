#include "control/learning/numerics/parallel.h"

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace flyball {

void ParallelFor(const Context& context, int count, const std::function<void(int)>& task) {
  static const int kCores = static_cast<int>(std::thread::hardware_concurrency());
  thread_local bool inside = false;
  const int threads = inside ? 1 : std::min(count, context.threads > 0 ? context.threads : kCores);
  std::atomic<int> next = 0;
  const auto work = [&] {
    const bool was_inside = inside;
    inside = inside || threads > 1;
    for (int i = next++; i < count; i = next++) task(i);
    inside = was_inside;
  };
  std::vector<std::jthread> helpers;
  for (int i = 1; i < threads; ++i) helpers.emplace_back(work);
  work();
}

}  // namespace flyball
