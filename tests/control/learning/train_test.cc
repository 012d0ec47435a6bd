#include "control/learning/train.h"

#include <cmath>
#include <string>

#include "control/rig/random.h"
#include "tests/control/learning/design/lag_rig.h"
#include "tests/support/status_matchers.h"

namespace flyball {
namespace {

// Random steps into a lag that saturates.
Recording NoisyLag(const Rig& rig) {
  Random random(1);
  Recording recording{.inputs = {{}}, .outputs = {{}}};
  double u = 0, x = 0;
  for (int k = 0; k < 400; ++k) {
    if (k % 12 == 0) u = random.Uniform(-2, 2);
    recording.time.push_back(k * rig.period_s);
    recording.inputs[0].push_back(u);
    recording.outputs[0].push_back(x + 0.003 * random.Normal());
    x = 0.8 * x + 0.4 * std::tanh(u / 2);
  }
  return recording;
}

class MethodTest : public testing::TestWithParam<std::string> {};

TEST_P(MethodTest, GivesTheSamePolicyOnAnyNumberOfThreads) {
  const Rig rig = LagRig(2);
  const TrainingRequest request{.rig = rig, .recordings = {NoisyLag(rig)}, .method = GetParam()};
  const TrainingResult alone = Train(request, {.threads = 1}).value();
  ASSERT_TRUE(alone.verdict.accepted) << alone.verdict.reason;
  EXPECT_EQ(Train(request, {.threads = 5}).value().policy.value().tables,
            alone.policy.value().tables);
}

TEST_P(MethodTest, RefusesAMisspeltOptionWithoutAnyData) {
  EXPECT_THAT(CheckMethod(GetParam(), {{"previev", "3"}}, LagRig()),
              FailsWith(absl::StatusCode::kInvalidArgument, "Did you mean `preview`?"));
}

INSTANTIATE_TEST_SUITE_P(, MethodTest,
                         testing::Values("look-ahead", "actor", "pid", "esn-irl", "neural-h2"));

}  // namespace
}  // namespace flyball
