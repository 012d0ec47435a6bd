#include "control/learning/train.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "control/rig/random.h"
#include "control/rig/rig_file.h"
#include "control/runtime/policy_controller.h"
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

// A bath that a heater takes from 20 to 90 degrees.
struct Bath {
  double element = 0, water = 20;
  Random random{1};

  double Read() { return water + 0.05 * random.Normal(); }
  void Heat(double power) {
    element += (power - element) / 5;
    water += (20 + 70 * element - water) / 40;
  }
};

TrainingRequest BathRequest(double aggressiveness) {
  const std::string text = R"(
      name = "bath"
      period_s = 1
      link = { protocol = "modbus-tcp", host = "localhost" }
      input = [{ name = "heater", min = 0, max = 1, safe = 0, modbus = { address = 0, table = "coil" } }]
      output = [{ name = "water", min = 0, max = 100, modbus = { table = "input", address = 0 } }]
      task.track = [{ output = "water", min = 40, max = 65 }])";
  TrainingRequest request{.rig = ParseRigFile(text, "bath.toml").value().rig,
                          .recordings = {{.inputs = {{}}, .outputs = {{}}}}};
  request.rig.task.aggressiveness = aggressiveness;
  Recording& recording = request.recordings[0];
  Bath bath;
  for (int k = 0, on = 0; k < 800; ++k) {
    if (bath.random.Uniform() < 0.04) on = 1 - on;
    recording.time.push_back(k);
    recording.inputs[0].push_back(on);
    recording.outputs[0].push_back(bath.Read());
    bath.Heat(on);
  }
  return request;
}

class CoilTest : public testing::TestWithParam<double> {};

// A gentle policy's moves are all less than half of a coil's one step.
TEST_P(CoilTest, HoldsTheBathAtAnyAggressiveness) {
  const TrainingRequest request = BathRequest(GetParam());
  const TrainingResult result = Train(request).value();
  ASSERT_TRUE(result.verdict.accepted) << result.verdict.reason;
  const auto controller = PolicyController::Create(*result.policy).value();
  const std::vector<double> reference(result.policy->reference_size(), 50);
  Bath bath;
  double applied = 0, command = 0, worst = 0;
  for (int k = 0; k < 600; ++k) {
    const double measured = bath.Read();
    controller->Step({{&measured, 1}, {&applied, 1}, reference}, {&command, 1});
    bath.Heat(applied = std::round(command));
    if (k > 200) worst = std::max(worst, std::abs(bath.water - 50));
  }
  EXPECT_LT(worst, 2);
}

TEST(MarginTest, APolicyHasTheMarginsThatWereAskedFor) {
  const Rig rig = LagRig(2);
  TrainingRequest request{.rig = rig, .recordings = {NoisyLag(rig)}};
  const auto figure = [](const TrainingResult& result, const std::string& name) {
    const auto found = std::ranges::find(result.report.figures, "policy." + name, &Figure::name);
    return found == result.report.figures.end() ? NAN : found->value;
  };
  const TrainingResult usual = Train(request).value();
  EXPECT_GE(figure(usual, "delay_margin"), rig.period_s);
  EXPECT_LT(figure(usual, "delay_margin"), 0.8);

  request.options = {{"min_delay_margin_s", "0.8"}, {"min_gain_margin", "2"}};
  const TrainingResult wide = Train(request).value();
  ASSERT_TRUE(wide.verdict.accepted) << wide.verdict.reason;
  EXPECT_GE(figure(wide, "delay_margin"), 0.8);
  EXPECT_GE(figure(wide, "gain_margin_up"), 2);
  EXPECT_LE(figure(wide, "gain_margin_down"), 0.5);

  EXPECT_THAT(CheckMethod(kDefaultMethod, {{"min_gain_margin", "0.5"}}, rig),
              FailsWith(absl::StatusCode::kInvalidArgument, "from 1 to 10"));
}

INSTANTIATE_TEST_SUITE_P(, CoilTest, testing::Values(0.0, 0.1, 1.0));
INSTANTIATE_TEST_SUITE_P(, MethodTest,
                         testing::Values("look-ahead", "actor", "pid", "esn-irl", "neural-h2"));

}  // namespace
}  // namespace flyball
