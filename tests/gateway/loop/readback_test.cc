// The loop on a link whose inputs are read back.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/gateway/loop/bench_rig.h"
#include "tests/support/allocations.h"

namespace flyball {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

class ReadBackLink : public FakeLink {
 public:
  LinkError ReadBack(Instant deadline, std::span<double> actual,
                     std::span<double> applied) noexcept override {
    ++readbacks;
    const LinkError error = outcome(deadline);
    if (error != LinkError::kTimeout) actual[0] = applied[0] = std::min(written.back(), 0.25);
    return error;
  }
  double readback_lag_s() const noexcept override { return 1; }

  std::function<LinkError(Instant deadline)> outcome = [](Instant) { return LinkError::kNone; };
  int readbacks = 0;
};

// Asks for a tenth more than the actuator has.
class Climber : public Controller {
 public:
  void Reset() noexcept override {}
  void Step(const Observation& observation, std::span<double> command) noexcept override {
    command[0] = observation.applied[0] + 0.1;
  }
};

struct ReadBackRig : BenchRig {
  Fault Climb(std::int64_t samples) {
    loop.emplace(file, device, time, LoopPlan{.pilot = {std::make_unique<Climber>()}});
    pacer.emplace(*loop, time, Pace{file.rig.period_s, samples}, check_in);
    EXPECT_EQ(CountAllocations([&] { pacer->Run(); }), 0);
    return loop->supervisor().trip().fault;
  }

  ReadBackLink device;
};

class ReadbackTest : public ::testing::Test, protected ReadBackRig {};

TEST_F(ReadbackTest, TheRecordAndTheControllerGetWhatTheActuatorHad) {
  EXPECT_EQ(Climb(5), Fault::kNone);
  EXPECT_THAT(device.written, ElementsAre(0.1, 0.2, 0.3, 0.35, 0.35));
  const std::vector<Sample> samples = Recorded();
  ASSERT_EQ(samples.size(), 5);
  EXPECT_THAT(samples[1].applied, ElementsAre(0.2));
  EXPECT_THAT(samples[2].applied, ElementsAre(0.25));
}

TEST_F(ReadbackTest, AnActuatorThatIgnoresItsCommandsTripsAndOneThatLagsDoesNot) {
  device.outcome = [&](Instant) {
    return device.readbacks < 50 ? LinkError::kLagging : LinkError::kIgnored;
  };
  EXPECT_EQ(Climb(100), Fault::kInputIgnored);
  ASSERT_EQ(device.written.size(), 51);
  EXPECT_EQ(device.written.back(), 0);
  EXPECT_EQ(Recorded().size(), 51);
}

TEST_F(ReadbackTest, ALongPeriodKeepsNoSampleWaitingForTheNextTick) {
  file.rig.period_s = 60;
  Instant read_back;
  device.outcome = [&](Instant) {
    read_back = time.now;
    return LinkError::kNone;
  };
  Climb(2);
  EXPECT_EQ(device.readbacks, 2);
  EXPECT_EQ(read_back, Instant(61s));
}

TEST_F(ReadbackTest, ALinkWithNoTimeToSpareIsReadBackInSomeTicksAndLosesNoSample) {
  device.sensor = [&](int, double level) {
    time.now += 19ms;
    return level;
  };
  device.outcome = [&](Instant) {
    time.now += 9ms;
    return LinkError::kNone;
  };
  EXPECT_EQ(Climb(5000), Fault::kNone);
  EXPECT_EQ(pacer->timing().missed, 0);
  EXPECT_GT(device.readbacks, 5000 * file.rig.period_s);  // One a second.
}

// The sensors are on another unit, and go on answering.
TEST(DeadUnitTest, TripsWithinThreePeriodsAndATenthOfASecondOfItsLastAnswer) {
  for (const double period_s : {0.001, 0.02, 0.1, 1.0, 8.0}) {
    for (const double waits : {1.0, 1.5, 10.0}) {
      for (const bool write_only : {false, true}) {
        ReadBackRig bench;
        bench.file.rig.period_s = period_s;
        bench.file.link->timeout_s = std::clamp(period_s, 0.03, 1.0);
        Instant& now = bench.time.now;
        const auto time_out = [&](Instant deadline) {
          now = std::clamp(deadline, now, After(waits * bench.file.link->timeout_s, now));
          return LinkError::kTimeout;
        };
        if (!write_only) bench.device.outcome = time_out;
        bench.device.acknowledges = [&](double, Instant deadline) {
          return bench.device.written.empty() || time_out(deadline) == LinkError::kNone;
        };
        EXPECT_EQ(bench.Climb(1000), Fault::kWriteFailed);
        EXPECT_LT(ToSeconds(now - Instant()), 3 * period_s + 0.1)
            << period_s << " s, " << waits << ", " << write_only;
      }
    }
  }
}

TEST_F(ReadbackTest, OneLostReadbackIsOneInvalidSampleAndManyTrip) {
  device.outcome = [&](Instant) {
    return device.readbacks == 5 || device.readbacks >= 50 ? LinkError::kTimeout : LinkError::kNone;
  };
  EXPECT_EQ(Climb(100), Fault::kWriteFailed);
  EXPECT_EQ(device.readbacks, 52);
  EXPECT_EQ(loop->invalid_samples(), 4);
}

}  // namespace
}  // namespace flyball
