#include "control/rig/actuator.h"

#include "gtest/gtest.h"

namespace flyball {
namespace {

TEST(ActuatorTest, LimitsTheRateAndThenTheRange) {
  const Actuator valve({{.min = -1, .max = 4}, {}, /*max_rate=*/10}, 0.05);
  EXPECT_EQ(valve.max_move(), 0.5);
  EXPECT_EQ(valve.Limit(1.3, 1), 1.3);
  EXPECT_EQ(valve.Limit(3, 1), 1.5);
  EXPECT_EQ(valve.Limit(-3, 1), 0.5);
  EXPECT_EQ(valve.Limit(9, 3.75), 4);
}

TEST(ActuatorTest, CrossesItsRangeInOneSampleWithoutARate) {
  const Actuator valve({{.min = 0.1, .max = 0.7}}, 0.05);
  EXPECT_EQ(valve.Limit(0.7, 0.1), 0.7);
  EXPECT_EQ(valve.Limit(-5, 0.7), 0.1);
  EXPECT_EQ(valve.Round(0.123), 0.123);
}

TEST(ActuatorTest, RoundsOnlyToLevelsInsideItsRange) {
  const Actuator pump({{.min = 1.2, .max = 8.9}, {}, {}, {.step = 2, .origin = 1}}, 1);
  EXPECT_EQ(pump.Round(1.2), 3);
  EXPECT_EQ(pump.Round(5.9), 5);
  EXPECT_EQ(pump.Round(8.9), 7);
  const Actuator tenths({{.min = 0, .max = 0.3}, {}, {}, {.step = 0.1}}, 1);
  EXPECT_EQ(tenths.Round(1), 0.3);
}

}  // namespace
}  // namespace flyball
