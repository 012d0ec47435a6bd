#include "control/runtime/kernels/preview.h"

#include <gtest/gtest.h>

#include <vector>

namespace flyball {
namespace {

// The reference five samples on, as foreseen with no preview after seeing `values`.
double Foreseen(const std::vector<double>& values) {
  fb_memory needed = {};
  fb_preview_bind(1, 0, &needed);
  std::vector<double> state(needed.taken);
  fb_memory memory = {state.data()};
  fb_preview preview = fb_preview_bind(1, 0, &memory);
  for (const double& value : values) fb_preview_show(&preview, &value, &value == values.data());
  return fb_preview_at(&preview, 5, 0);
}

TEST(ContinuationTest, FollowsRampsAndParabolasButNotSteps) {
  EXPECT_EQ(Foreseen({4}), 4);
  EXPECT_EQ(Foreseen({0, 0, -1, -2}), -7);
  EXPECT_EQ(Foreseen({1, 4, 9, 16}), 81);
  EXPECT_EQ(Foreseen({0, 0, 0, 3}), 3);
  EXPECT_EQ(Foreseen({0, 0, 3, 3}), 3);
  EXPECT_EQ(Foreseen({0, 3, 3, 3}), 3);
}

}  // namespace
}  // namespace flyball
