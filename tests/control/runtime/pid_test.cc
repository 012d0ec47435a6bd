#include "control/runtime/pid.h"

#include <gtest/gtest.h>

#include <cmath>
#include <utility>

namespace flyball {
namespace {

Rig TwoInputs() {
  return {"rig", 0.5, {{{"a", "", -10, 10}, 0.0}, {{"b", "", 0, 1}, 0.25}}, {{{"y", "", -9, 9}}}};
}

std::array<double, 2> Step(Pid& pid, double measured) {
  const double applied[] = {1, 0.9};
  std::array<double, 2> command;
  pid.Step({{&measured, 1}, applied}, command);
  return command;
}

TEST(HandTunedPidTest, FollowsItsFormulaFromTheInputThatItFinds) {
  const PidLoop loops[] = {{.kp = 2, .ki = 3, .kd = 5, .setpoint = 1}};
  Pid pid(TwoInputs(), loops);
  EXPECT_DOUBLE_EQ(Step(pid, 0.5)[0], 1 + 2 * 0.5);
  const std::array<double, 2> command = Step(pid, 0.75);
  EXPECT_DOUBLE_EQ(command[0], 1 + 2 * 0.25 + 3 * 0.5 * 0.5 - 5 * 0.25 / 0.5);
  EXPECT_EQ(command[1], 0.25) << "An input with no loop is safe.";
}

TEST(HandTunedPidTest, HoldsWhileItsReadingIsMissing) {
  const PidLoop loops[] = {{.kp = 2, .ki = 3, .kd = 5, .setpoint = 1}};
  Pid pid(TwoInputs(), loops);
  EXPECT_EQ(Step(pid, NAN)[0], 1);
  EXPECT_EQ(Step(pid, 0.5)[0], 1 + 2 * 0.5);
  for (int k = 0; k < 3; ++k) EXPECT_EQ(Step(pid, NAN)[0], 1 + 2 * 0.5 + 3 * 0.5 * 0.5);
  EXPECT_EQ(Step(pid, 0.75)[0], 1 + 2 * 0.25 + 3 * 0.5 * 0.5 - 5 * 0.25 / (4 * 0.5))
      << "The slope is taken over the whole gap.";
}

TEST(HandTunedPidTest, TakesAnAnglesErrorTheShortestWayRound) {
  Rig rig = TwoInputs();
  rig.outputs[0].wraps = 18;
  const PidLoop loops[] = {{.kp = 2, .kd = 1, .setpoint = 8}};
  Pid pid(rig, loops);
  EXPECT_DOUBLE_EQ(Step(pid, -8.5)[0], 1 - 2 * 1.5);
  EXPECT_DOUBLE_EQ(Step(pid, 8.5)[0], 1 - 2 * 0.5 + 1 / 0.5);
}

TEST(HandTunedPidTest, IntegratesASlowSensorsErrorUntilTheNextReadingIsDue) {
  Rig rig = TwoInputs();
  rig.outputs[0].every_s = 2;
  const PidLoop loops[] = {{.ki = 1, .setpoint = 1}};
  Pid pid(rig, loops);
  Step(pid, 0);
  for (int k = 1; k < 8; ++k) EXPECT_DOUBLE_EQ(Step(pid, NAN)[0], 1 + 0.5 * std::min(k, 4));
}

TEST(HandTunedPidTest, SwitchesARelaySoThatItsMeanIsTheCommand) {
  Rig rig = TwoInputs();
  rig.inputs[1].levels = {0, 1};
  rig.inputs[1].min_hold_s = 2;
  const PidLoop loops[] = {{.input = 1, .bias = 0.3}};
  Pid pid(rig, loops);
  std::array<double, 2> applied = {}, command;
  double sum = 0, y = 0;
  for (int k = 0, changed = -4; k < 1000; ++k, applied = command) {
    pid.Step({{&y, 1}, applied}, command);
    ASSERT_TRUE(command[1] == 0 || command[1] == 1);
    if (command[1] != applied[1]) {
      ASSERT_GE(k - std::exchange(changed, k), 4);
    }
    sum += command[1];
  }
  EXPECT_NEAR(sum / 1000, 0.3, 0.01);
}

TEST(HandTunedPidTest, DoesNotWindUp) {
  const PidLoop loops[] = {{.kp = 4, .ki = 1, .bias = 0, .setpoint = 5}};
  Pid pid(TwoInputs(), loops);
  for (int k = 0; k < 100; ++k) EXPECT_EQ(Step(pid, 0)[0], 10);
  EXPECT_EQ(Step(pid, 5)[0], 0);
}

}  // namespace
}  // namespace flyball
