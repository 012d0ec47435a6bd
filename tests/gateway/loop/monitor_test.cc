// The monitors in the real loop. tests/gateway/monitor/ tries them on many rigs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "control/rig/random.h"
#include "control/runtime/excitation/excitation.h"
#include "tests/gateway/loop/bench_rig.h"
#include "tests/support/allocations.h"

namespace flyball {
namespace {

constexpr double kNoise = 0.1;
constexpr PidLoop kPi[] = {{.kp = 0.08, .ki = 0.3}};

using SensorFault = std::function<double(double noisy)>;

class WatchedRig : protected BenchRig {
 protected:
  // `fault` comes between the rig and its sensor from sample `from` on.
  Fault RunWith(Pilot pilot, int from, const SensorFault& fault, double setpoint = 40) {
    link.sensor = [&](int read, double level) {
      const double noisy = level + kNoise * random.Normal();
      peak = std::max(peak, level);
      return read < from ? noisy : fault(noisy);
    };
    Start(std::move(pilot), 4000, setpoint);
    EXPECT_EQ(CountAllocations([&] { pacer->Run(); }), 0);
    return loop->supervisor().trip().fault;
  }

  Twin MakeTwin(double gain, double K) {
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
             {"noise", 1, 1, {std::pow(kNoise / 100, 2)}},
             {"D", 1, 1, {0}},
             {"clip", 2, 1, {-9, 9}}}};
  }

  Random random{3};
  double peak = 0;
};

// The parameter is the twin's gain over the rig's, and its observer gain. With none, the loop is
// watched as a hand-tuned PID is.
class MonitorTest : public ::testing::TestWithParam<std::optional<std::pair<double, double>>>,
                    protected WatchedRig {
 protected:
  Fault Run(int from, const SensorFault& fault, double setpoint = 40) {
    const auto& twin = GetParam();
    return RunWith({std::make_unique<Pid>(file.rig, kPi),
                    twin ? WatchPolicy(file.rig, MakeTwin(twin->first, twin->second))
                         : WatchPid(file.rig, kPi)},
                   from, fault, setpoint);
  }
};

TEST_P(MonitorTest, TripsWithASensorThatWasNeverAttached) {
  EXPECT_EQ(Run(0, [&](double) { return kNoise * random.Normal(); }), Fault::kNoResponse);
  EXPECT_LT(peak, 55);
}

TEST_P(MonitorTest, TripsWithADetachedSensorThatIsNoisy) {
  EXPECT_EQ(Run(300, [&](double) { return 10 * kNoise * random.Normal(); }), Fault::kNoResponse);
  EXPECT_LT(peak, 80);
}

TEST_P(MonitorTest, TripsWithASensorThatFallsOffAndCools) {
  double sensor = 40;
  EXPECT_EQ(Run(300, [&](double) { return (sensor *= 0.9) + kNoise * random.Normal(); }),
            Fault::kNoResponse);
  EXPECT_LT(link.reads, 300 + (GetParam() ? 3 : 4) * FakeLink::kLag);
}

TEST_P(MonitorTest, TripsWithASensorThatCoolsSlowly) {
  double sensor = 40;
  EXPECT_EQ(Run(300, [&](double) { return (sensor *= 0.997) + kNoise * random.Normal(); }),
            Fault::kNoResponse);
  EXPECT_LT(peak, 80);
}

TEST_P(MonitorTest, TripsWithASensorThatIsHalfAttached) {
  EXPECT_EQ(Run(300, [](double noisy) { return noisy / 4; }), Fault::kNoResponse);
  if (GetParam()) {
    EXPECT_LT(peak, 80);
  }
}

TEST_P(MonitorTest, TripsWithASensorStuckMidway) {
  EXPECT_EQ(Run(300, [&](double) { return 35 + kNoise * random.Normal(); }), Fault::kNoResponse);
  EXPECT_LT(link.reads, 300 + 2 * FakeLink::kLag);
}

TEST_P(MonitorTest, TripsWithAReadingFrozenNearTheSetpointBeforeTheRigIsTooHot) {
  EXPECT_EQ(Run(300, [](double) { return 39.9; }), Fault::kNoResponse);
  EXPECT_LT(peak, 48);
}

TEST_P(MonitorTest, TripsWithASwappedSign) {
  for (const double mirror : {79.0, 81.0}) {  // Which run away upwards, and downwards.
    link.reads = link.level = 0;
    EXPECT_EQ(Run(300, [&](double noisy) { return mirror - noisy; }), Fault::kReversedResponse);
  }
}

TEST_P(MonitorTest, TripsWhenADelayMakesTheLoopSwing) {
  std::vector<double> past;
  past.reserve(4000);
  const Fault fault = Run(300, [&](double noisy) {
    past.push_back(noisy);
    return past[std::max<int>(0, past.size() - 13)];
  });
  // A twin may find first that the response is not where it should be.
  EXPECT_THAT(fault,
              ::testing::AnyOf(Fault::kOscillation, Fault::kNoResponse, Fault::kReversedResponse));
  EXPECT_LT(link.reads, 300 + 20 * FakeLink::kLag);
}

TEST_P(MonitorTest, TripsWhenMoreGainMakesTheLoopSwing) {
  double before = 40;
  const auto steep = [&](double noisy) {
    return std::clamp(40 + 15 * (std::exchange(before, noisy) - 40), -40.0, 110.0);
  };
  EXPECT_EQ(Run(300, steep), Fault::kOscillation);
}

TEST_P(MonitorTest, LeavesASaturatedRigAlone) {
  EXPECT_EQ(Run(0, std::identity(), 100), Fault::kNone);
  EXPECT_GT(std::ranges::count_if(link.written, [](double u) { return u > 0.9; }), 0.97 * 4000);
}

TEST_P(MonitorTest, LeavesARigUnderASuddenLoadAlone) {
  for (const double load : {0.5, 0.6, 0.62, 0.7, 1.0}) {
    link.reads = link.load = link.level = 0;
    EXPECT_EQ(Run(300, [&](double noisy) { return link.load = load, noisy; }), Fault::kNone)
        << load;
  }
  EXPECT_EQ(link.written.back(), 1);
}

TEST_P(MonitorTest, LeavesARigUnderACreepingLoadAlone) {
  EXPECT_EQ(
      Run(300, [&](double noisy) { return link.load = std::min(link.load + 2e-4, 0.65), noisy; }),
      Fault::kNone);
  EXPECT_EQ(link.written.back(), 1);
}

TEST_P(MonitorTest, LeavesARigThatALoadSwingsAlone) {
  const auto surge = [&](double noisy) {
    link.load = 0.9 * std::sin(link.reads / 20.0);
    return noisy;
  };
  EXPECT_EQ(Run(300, surge), Fault::kNone);
}

TEST_P(MonitorTest, LeavesAStepInTheOutputAndWildReadingsAlone) {
  const auto quench = [&](double noisy) {
    if (link.reads == 400) link.level -= 25;
    return link.reads % 97 == 0 ? 0 : noisy;
  };
  EXPECT_EQ(Run(300, quench), Fault::kNone);
}

TEST_P(MonitorTest, LeavesASlowActuatorAndASlowSensorAlone) {
  file.rig.inputs[0].max_rate = 1.5;
  double held = 0;
  const auto sampled = [&](double noisy) {
    link.load = link.reads > 600 ? 0.7 : 0;
    return link.reads % 4 == 0 ? held = noisy : held;
  };
  EXPECT_EQ(Run(0, sampled), Fault::kNone);
}

INSTANTIATE_TEST_SUITE_P(Twins, MonitorTest,
                         ::testing::Values(std::pair(1.0, 0.0), std::pair(1.5, 0.3),
                                           std::pair(0.7, 0.8), std::nullopt));

class QuietMonitorTest : public ::testing::Test, protected WatchedRig {};

TEST_F(QuietMonitorTest, ARigThatMatchesItsTwinIsNeverTested) {
  const auto slight_load = [&](double noisy) { return link.load = 0.1, noisy; };
  RunWith({std::make_unique<Pid>(file.rig, kPi), WatchPolicy(file.rig, MakeTwin(1, 0))}, 300,
          slight_load);
  EXPECT_EQ(std::ranges::count(Recorded(), std::optional<int>(), &Sample::tested), 4000);
}

class RecordingMonitorTest : public ::testing::Test, protected WatchedRig {
 protected:
  Fault Run(int from, const SensorFault& fault) {
    return RunWith({*CreateExcitation(file.rig, options), WatchRecording(file.rig, options)}, from,
                   fault);
  }

  ExcitationOptions options = {.duration_s = 4000 * file.rig.period_s};
};

TEST_F(RecordingMonitorTest, KeepsToTheRecordingsRangesWhileItTests) {
  options.ranges = {{0, 0.2, 0.7}};
  EXPECT_EQ(Run(1500, [](double) { return 40; }), Fault::kNoResponse);
  const auto [lowest, highest] =
      std::ranges::minmax(std::span(link.written).subspan(1500, link.reads - 1501));
  EXPECT_GE(lowest, 0.2);
  EXPECT_LE(highest, 0.7);
}

TEST_F(RecordingMonitorTest, TripsWithASensorThatWasNeverAttached) {
  EXPECT_EQ(Run(0, [&](double) { return kNoise * random.Normal(); }), Fault::kNoResponse);
}

TEST_F(RecordingMonitorTest, TripsWithASensorThatComesOff) {
  EXPECT_EQ(Run(1500, [&](double) { return 5 * kNoise * random.Normal(); }), Fault::kNoResponse);
  EXPECT_LT(link.reads, 1500 + 20 * FakeLink::kLag);
}

TEST_F(RecordingMonitorTest, TripsWithAReadingThatFreezes) {
  EXPECT_EQ(Run(1500, [](double) { return 40; }), Fault::kNoResponse);
  EXPECT_LT(link.reads, 1500 + 10 * FakeLink::kLag);
}

TEST_F(RecordingMonitorTest, LeavesASoundRigAlone) {
  EXPECT_EQ(Run(0, std::identity()), Fault::kNone);
}

TEST_F(RecordingMonitorTest, LeavesARigWithNoLagAndNoNoiseAlone) {
  const auto at_once = [&](double) { return link.written.empty() ? 0 : 80 * link.written.back(); };
  EXPECT_EQ(Run(0, at_once), Fault::kNone);
}

TEST_F(RecordingMonitorTest, LeavesARigWithAWideDeadZoneAlone) {
  EXPECT_EQ(Run(0, [&](double noisy) { return 2 * std::max(noisy - 55, 0.0); }), Fault::kNone);
}

}  // namespace
}  // namespace flyball
