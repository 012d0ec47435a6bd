#include "gateway/links/actuator_watch.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <utility>

#include "control/rig/random.h"

namespace flyball {
namespace {

const Readback kRegister{.tolerance = 1, .lag_s = 1}, kValve{.tolerance = 5, .lag_s = 5};
constexpr double kNever = INFINITY;

// When the watch over an input from 0 to 100 gives up on `actuator`, which maps each command to the
// next readback.
double GivesUpAt(const Readback& readback, double period_s,
                 const std::function<double(int)>& command,
                 const std::function<double(double)>& actuator) {
  ActuatorWatch watch(readback, 100);
  const Instant start = After(1e4, {});
  for (int k = 0; k < 3000; ++k) {
    const double sent = command(k);
    watch.Command(sent, After(k * period_s, start));
    watch.Observe(actuator(sent), After((k + 1) * period_s, start));
    if (watch.ignores_commands()) return (k + 1) * period_s;
  }
  return kNever;
}

std::function<double(int)> RandomSteps(int hold) {
  return [hold, random = Random(hold), level = 0.0](int k) mutable {
    return level = k % hold == 0 ? random.Uniform(0, 100) : level;
  };
}

TEST(ActuatorWatchTest, ACopyThatIsOneSampleLateAndRoundedIsFollowing) {
  for (const double period_s : {0.001, 0.05, 1.0, 8.0}) {
    for (const int hold : {1, 2, 7, 100}) {
      double last = 0;
      const auto copy = [&](double sent) { return std::round(std::exchange(last, sent)); };
      EXPECT_EQ(GivesUpAt(kRegister, period_s, RandomSteps(hold), copy), kNever)
          << period_s << " " << hold;
    }
  }
}

TEST(ActuatorWatchTest, SlowNoisyValvesWithADelayAndAnOffsetAreFollowing) {
  for (const double period_s : {0.05, 0.5, 2.0}) {
    for (const double stroke_s : {2.0, 30.0, 150.0}) {
      for (const int hold : {10, 60, 500}) {
        Random random(3);
        std::deque<double> line(std::lround(1.5 / period_s), 0);
        double position = 0;
        const auto valve = [&](double sent) {
          line.push_back(sent);
          const double most = 100 * period_s / stroke_s;
          position +=
              std::clamp((line.front() - position) * -std::expm1(-period_s / 3), -most, most);
          line.pop_front();
          return position + 2 + 0.3 * random.Normal();
        };
        EXPECT_EQ(GivesUpAt(kValve, period_s, RandomSteps(hold), valve), kNever)
            << period_s << " " << stroke_s << " " << hold;
      }
    }
  }
}

TEST(ActuatorWatchTest, AStuckActuatorIsGivenItsLagWhateverTheCommands) {
  const auto stuck = [](double) { return 60; };
  EXPECT_NEAR(GivesUpAt(
                  kRegister, 0.05, [](int) { return 58; }, stuck),
              1.05, 0.051);
  EXPECT_LT(GivesUpAt(kRegister, 0.05, RandomSteps(1), stuck), 1.5);
  EXPECT_LT(GivesUpAt(
                kRegister, 0.05, [](int k) { return 60 + 20 * std::sin(k / 3.0); }, stuck),
            1.5);
}

TEST(ActuatorWatchTest, NeitherNoiseNorMovingAwayNorStoppingShortCountsAsFollowing) {
  Random random(4);
  const auto hold = [](int) { return 30; };
  EXPECT_LT(GivesUpAt(kValve, 0.05, hold, [&](double) { return 60 + 0.3 * random.Normal(); }), 10);
  double position = 30;
  EXPECT_LT(GivesUpAt(kValve, 0.05, hold, [&](double) { return position += 0.1; }), 8);
  position = 100;
  EXPECT_NEAR(GivesUpAt(kValve, 0.05, hold,
                        [&](double) { return position = std::max(50.0, position - 0.5); }),
              10, 0.3);
}

}  // namespace
}  // namespace flyball
