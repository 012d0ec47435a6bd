#include <gtest/gtest.h>

#include "control/rig/random.h"
#include "tests/gateway/loop/bench_rig.h"
#include "tests/support/allocations.h"

namespace flyball {
namespace {

constexpr double kNoise = 0.1;

// The parameter is the twin's gain over the rig's, and its observer gain.
class ResponseMonitorTest : public ::testing::TestWithParam<std::pair<double, double>>,
                            protected BenchRig {
 protected:
  Twin MakeTwin() {
    const auto [gain, K] = GetParam();
    const double rate = 1 / FakeLink::kLag;
    return {SignatureOf(file.rig),
            {{"u", 2, 1, {0, 1}},
             {"y", 2, 1, {0, 100}},
             {"delay", 1, 1, {0}},
             {"F", 1, 3, {1 - rate, gain * rate, 0}},
             {"W1", 1, 0},
             {"W2", 0, 3},
             {"C", 1, 2, {1, 0}},
             {"V1", 1, 0},
             {"V2", 0, 2},
             {"K", 1, 1, {K}},
             {"noise", 1, 1, {std::pow(kNoise / 100, 2)}}}};
  }

  // A PI loop, with `fault` between the rig and its sensor from sample `from` on.
  Fault RunWith(int from, const std::function<double(double noisy)>& fault, double setpoint = 40) {
    link.sensor = [&](int read, double level) {
      const double noisy = level + kNoise * random.Normal();
      return read < from ? noisy : fault(noisy);
    };
    const PidLoop pi[] = {{.kp = 0.08, .ki = 0.3}};
    Start({std::make_unique<Pid>(file.rig, pi),
           std::make_unique<ResponseMonitor>(file.rig, MakeTwin(), file.rig.task.tracks)},
          4000, setpoint);
    EXPECT_EQ(CountAllocations([&] { pacer->Run(); }), 0);
    return loop->supervisor().trip().fault;
  }

  Random random{3};
};

TEST_P(ResponseMonitorTest, TripsWithASensorThatWasNeverAttached) {
  EXPECT_EQ(RunWith(0, [&](double) { return kNoise * random.Normal(); }), Fault::kNoResponse);
  EXPECT_LT(link.level, 55);
}

TEST_P(ResponseMonitorTest, TripsWithASensorThatFallsOffAndCools) {
  double sensor = 40;
  EXPECT_EQ(RunWith(300, [&](double) { return (sensor *= 0.9) + kNoise * random.Normal(); }),
            Fault::kNoResponse);
  EXPECT_LT(link.reads, 300 + 3 * FakeLink::kLag);
}

TEST_P(ResponseMonitorTest, TripsWithASensorStuckMidway) {
  EXPECT_EQ(RunWith(300, [&](double) { return 35 + kNoise * random.Normal(); }),
            Fault::kNoResponse);
  EXPECT_LT(link.reads, 300 + 2 * FakeLink::kLag);
}

TEST_P(ResponseMonitorTest, TripsWithAReadingFrozenNearTheSetpoint) {
  EXPECT_EQ(RunWith(300, [](double) { return 39.9; }), Fault::kNoResponse);
}

TEST_P(ResponseMonitorTest, LeavesASaturatedRigAlone) {
  EXPECT_EQ(RunWith(
                0, [](double noisy) { return noisy; }, 100),
            Fault::kNone);
  EXPECT_EQ(link.written[100], 1);
}

TEST_P(ResponseMonitorTest, LeavesARigUnderASuddenLoadAlone) {
  for (const double load : {0.5, 0.6, 0.62, 0.7}) {
    link.reads = link.load = link.level = 0;
    EXPECT_EQ(RunWith(300, [&](double noisy) { return link.load = load, noisy; }), Fault::kNone)
        << load;
  }
  EXPECT_EQ(link.written.back(), 1);
}

TEST_P(ResponseMonitorTest, LeavesARigUnderACreepingLoadAlone) {
  EXPECT_EQ(
      RunWith(300,
              [&](double noisy) { return link.load = std::min(link.load + 2e-4, 0.65), noisy; }),
      Fault::kNone);
  EXPECT_EQ(link.written.back(), 1);
}

INSTANTIATE_TEST_SUITE_P(Twins, ResponseMonitorTest,
                         ::testing::Values(std::pair(1.0, 0.0), std::pair(1.5, 0.3),
                                           std::pair(0.7, 0.8), std::pair(4.0, 0.0)));

}  // namespace
}  // namespace flyball
