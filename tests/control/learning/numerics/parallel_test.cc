#include "control/learning/numerics/parallel.h"

#include <gtest/gtest.h>

#include <vector>

namespace flyball {
namespace {

TEST(ParallelForTest, RunsEveryNestedTaskOnce) {
  for (const int threads : {1, 2, 7}) {
    const Context context{.threads = threads};
    std::vector<int> runs(120);
    ParallelFor(context, 3,
                [&](int i) { ParallelFor(context, 40, [&](int j) { ++runs[40 * i + j]; }); });
    EXPECT_EQ(runs, std::vector(120, 1)) << threads << " threads";
  }
}

}  // namespace
}  // namespace flyball
