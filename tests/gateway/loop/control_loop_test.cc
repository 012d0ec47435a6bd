#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "control/rig/random.h"
#include "control/runtime/excitation/excitation.h"
#include "tests/gateway/loop/bench_rig.h"
#include "tests/support/allocations.h"

namespace flyball {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

class ControlLoopTest : public ::testing::Test, protected BenchRig {
 protected:
  using BenchRig::Run;

  static Pilot FailingAt(int failure) {
    return {std::make_unique<Scripted>([=](int step) { return step < failure ? 0.4 : NAN; })};
  }
};

TEST_F(ControlLoopTest, NoCommandLeavesTheRangeOrTheRate) {
  file.rig.inputs[0].max_rate = 5;
  Random random(1);
  EXPECT_EQ(Run({std::make_unique<Scripted>([&](int) { return 1e3 * random.Normal(); })}, 2000),
            Fault::kNone);
  ASSERT_EQ(link.written.size(), 2000);
  double last = 0;
  for (const double u : link.written) {
    ASSERT_TRUE(u >= 0 && u <= 1 && std::abs(u - last) <= 0.1 + 1e-12) << last << " to " << u;
    last = u;
  }
}

TEST_F(ControlLoopTest, RecordsTheCommandAndWhatTheWireCarried) {
  Run(Holding(0.12345), 1);
  const Sample sample = Recorded().at(0);
  EXPECT_THAT(sample.commanded, ElementsAre(0.12345));
  EXPECT_THAT(sample.applied, ElementsAre(0.123));
  EXPECT_THAT(sample.references, ElementsAre(40));
}

TEST_F(ControlLoopTest, AnOutputOutOfRangeGetsTheSafeValueAtOnceWhateverTheRate) {
  file.rig.inputs[0].safe = 0.9;
  file.rig.inputs[0].max_rate = 5;
  file.rig.fallback = {{.kp = 0.01}};
  link.sensor = [](int read, double level) { return read == 20 ? 121 : level; };
  EXPECT_EQ(Run(Holding(0.2), 100), Fault::kOutputOutOfRange);
  ASSERT_EQ(link.written.size(), 21);
  EXPECT_EQ(link.written[19], 0.2);
  EXPECT_EQ(link.written[20], 0.9);
}

TEST_F(ControlLoopTest, InvalidReadingsHoldTheInputUntilThereAreTooMany) {
  link.sensor = [](int read, double level) {
    return read == 2 || read == 3 || read >= 5 ? NAN : level;
  };
  EXPECT_EQ(Run({std::make_unique<Scripted>([](int step) { return 0.1 * (step + 1); })}, 100),
            Fault::kInvalidReading);
  EXPECT_THAT(link.written, ElementsAre(0.1, 0.2, 0.2, 0.2, 0.3, 0.3, 0.3, 0));
  EXPECT_EQ(loop->invalid_samples(), 5);
  EXPECT_TRUE(std::isnan(Recorded()[2].outputs[0]));
}

TEST_F(ControlLoopTest, EachOutputMissesItsReadingsByItself) {
  file.rig.outputs.push_back(file.rig.outputs[0]);
  link.sensor = [](int read, double level) { return read % 2 == 1 ? NAN : level; };
  link.second_sensor = [](int read) { return read == 2 || read == 4 || read >= 6 ? NAN : 1; };
  EXPECT_EQ(Run({std::make_unique<Scripted>([](int step) { return (step + 1) / 10.0; })}, 100),
            Fault::kInvalidReading);
  EXPECT_EQ(loop->supervisor().trip().signal, 1);
  EXPECT_THAT(link.written, ElementsAre(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.7, 0));
}

TEST_F(ControlLoopTest, ASlowSensorIsMissedOnlyOnceItIsOverdue) {
  file.rig.outputs[0].every_s = 10 * file.rig.period_s;
  link.sensor = [](int read, double level) { return read % 10 == 0 && read <= 50 ? level : NAN; };
  EXPECT_EQ(Run({std::make_unique<Scripted>([](int step) { return step / 1000.0; })}, 100),
            Fault::kInvalidReading);
  ASSERT_EQ(link.written.size(), 69);
  EXPECT_EQ(link.written[65], 0.065);
  EXPECT_EQ(loop->invalid_samples(), 3);
}

// From the last answer to the safe value, wherever in a tick the device falls silent.
TEST_F(ControlLoopTest, SilenceTripsWithinThreePeriodsAndATenthOfASecond) {
  for (const double period_s : {0.001, 0.01, 0.02, 0.1, 1.0, 8.0}) {
    for (const int silence : {0, 1, 2}) {  // Reads only; from a read on; from a write on.
      for (const double waits :
           {1, 10}) {  // Timeouts, as when a link recovers or has many requests.
        SCOPED_TRACE(::testing::Message() << period_s << " s, " << silence << ", " << waits);
        BenchRig bench;
        bench.file.rig.period_s = period_s;
        bench.file.link->timeout_s = std::clamp(period_s, 0.03, 1.0);
        Instant& now = bench.time.now;
        Instant made_safe = Instant::max();
        const auto time_out = [&](Instant deadline) {
          now = std::clamp(deadline, now, After(waits * bench.file.link->timeout_s, now));
        };
        bench.link.sensor = [&](int read, double level) {
          if (read > 0) time_out(bench.link.read_by);
          return read > 0 ? NAN : level;
        };
        bench.link.acknowledges = [&](double command, Instant deadline) {
          if (command == 0) made_safe = now;
          if (silence == 0 || (silence == 1 && bench.link.reads == 1)) return true;
          time_out(deadline);
          return false;
        };
        EXPECT_NE(bench.Run(Holding(0.2), 1000), Fault::kNone);
        // The run writes the safe values as soon as the loop ends, if the loop has not.
        EXPECT_LT(std::min(made_safe, now), After(3 * period_s + 0.1, {}));
      }
    }
  }
}

TEST_F(ControlLoopTest, OneMissAndAStallDoNotTrip) {
  file.link->timeout_s = 0.02;
  link.sensor = [&](int read, double level) {
    if (read == 5) time.now += 1s;
    return time.now > link.read_by ? NAN : level;
  };
  EXPECT_EQ(Run(Holding(0.2), 100), Fault::kNone);
  EXPECT_EQ(loop->invalid_samples(), 1);
}

TEST_F(ControlLoopTest, ALongTimeoutIsWaitedOutForAllButTheLastMiss) {
  file.link->timeout_s = 0.5;
  link.sensor = [&](int read, double level) {
    if (read == 5 || read == 6) time.now += 500ms;
    return read == 5 || read == 6 || time.now > link.read_by ? NAN : level;
  };
  EXPECT_EQ(Run(Holding(0.2), 100), Fault::kNone);
  EXPECT_EQ(loop->invalid_samples(), 2);
}

TEST_F(ControlLoopTest, UnacknowledgedWritesTripAndAreNotRecordedAsApplied) {
  link.acknowledges = [](double, Instant) { return false; };
  EXPECT_EQ(Run(Holding(0.2), 100), Fault::kWriteFailed);
  const std::vector<Sample> samples = Recorded();
  ASSERT_EQ(samples.size(), 3);
  EXPECT_TRUE(std::isnan(samples[0].applied[0]));
}

TEST_F(ControlLoopTest, ANonFiniteCommandTrips) {
  EXPECT_EQ(Run(FailingAt(2), 100), Fault::kNonFiniteCommand);
  EXPECT_THAT(link.written, ElementsAre(0.4, 0.4, 0));
}

TEST_F(ControlLoopTest, TheFallbackHoldsTheReferenceForItsTime) {
  file.rig.fallback = {{.kp = 0.05, .ki = 0.1}};
  file.rig.fallback_s = 4;
  EXPECT_EQ(Run(FailingAt(100), 1000, 55), Fault::kNonFiniteCommand);
  const std::vector<Sample> samples = Recorded();
  ASSERT_EQ(samples.size(), 301);
  EXPECT_TRUE(samples[100].fallback && !samples[99].fallback);
  EXPECT_NEAR(samples[299].outputs[0], 55, 0.2);
  EXPECT_EQ(link.written.back(), 0);
}

TEST_F(ControlLoopTest, TheFallbackEndsWithTheReadings) {
  file.rig.fallback = {{.kp = 0.05}};
  link.sensor = [](int read, double level) { return read >= 20 ? NAN : level; };
  EXPECT_EQ(Run(FailingAt(10), 1000), Fault::kNonFiniteCommand);
  EXPECT_EQ(link.written.size(), 23);
  EXPECT_EQ(link.written.back(), 0);
}

TEST_F(ControlLoopTest, AStallIsCountedAndSkippedWithNoBurstOrDrift) {
  file.rig.period_s = 0.001;
  std::vector<Instant> reads;
  link.sensor = [&](int read, double level) {
    reads.push_back(time.now);
    if (read == 10) time.now += 20300us;
    return level;
  };
  EXPECT_EQ(Run(Holding(0.2), 100), Fault::kNone);
  EXPECT_EQ(pacer->timing().missed, 19);
  const std::vector<Sample> samples = Recorded();
  ASSERT_EQ(samples.size(), 81);
  EXPECT_EQ(samples[11].number, 30);
  for (int i = 12; i < samples.size(); ++i) EXPECT_EQ(reads[i], Instant(samples[i].number * 1ms));
  EXPECT_NEAR(pacer->timing().lateness.max(), 0.0193, 1e-9);
  EXPECT_NEAR(pacer->timing().lateness.Quantile(0.5), 0, 1e-6);
}

TEST_F(ControlLoopTest, FrequentHiccupsDoNotTrip) {
  Random random(2);
  link.sensor = [&](int, double level) {
    if (random.Below(4) == 0) time.now += FromSeconds(random.Uniform(0, 0.2));
    return level;
  };
  EXPECT_EQ(Run(Holding(0.2), 8000), Fault::kNone);
  EXPECT_GT(pacer->timing().missed, 1000);
}

TEST_F(ControlLoopTest, ALoopThatCannotKeepUpTrips) {
  file.rig.fallback = {{.kp = 0.05}};
  link.sensor = [&](int, double level) {
    time.now += 23ms;
    return level;
  };
  EXPECT_EQ(Run(Holding(0.2), 8000), Fault::kOverruns);
  EXPECT_LT(time.now, Instant(1500ms));
}

TEST_F(ControlLoopTest, ARecorderThatFallsTooFarBehindTrips) {
  EXPECT_EQ(Run(Holding(0.2), 20'000), Fault::kSpoolFull);
}

TEST_F(ControlLoopTest, ASwapFadesInAndAShadowOnlyWatches) {
  Start(Holding(0.2), std::nullopt);
  loop->Tick(0, Instant::max());
  LoopChange change = {.pilot = Holding(0.8), .shadow = FailingAt(3).controller};
  loop->Apply(change);
  for (int k = 1; k < 12; ++k) loop->Tick(k, Instant::max());
  EXPECT_NEAR(link.written[1], 0.2 + 0.6 / 9, 1e-3);
  EXPECT_TRUE(std::ranges::is_sorted(link.written));
  EXPECT_EQ(link.written[9], 0.8);
  EXPECT_THAT(Recorded()[1].shadow, ElementsAre(0.4));
  EXPECT_EQ(loop->supervisor().trip().fault, Fault::kNone);
}

TEST_F(ControlLoopTest, ARecordingAllocatesNothing) {
  for (const ExcitationKind kind : {ExcitationKind::kAuto, ExcitationKind::kMultisine}) {
    Start({*CreateExcitation(file.rig, {.kind = kind})}, 500);
    EXPECT_EQ(CountAllocations([&] { EXPECT_TRUE(pacer->Run()); }), 0);
  }
}

TEST_F(ControlLoopTest, ChangesGapsAndTheFallbackAllocateNothing) {
  file.rig.fallback = {{.kp = 0.05}};
  link.sensor = [](int read, double level) { return read % 10 == 0 ? NAN : level; };
  Start(Holding(0.2), 1000);
  LoopChange change = {.pilot = FailingAt(50), .shadow = Holding(0.1).controller};
  change.references.push_back({0, {*Reference::Formula("40 + sin(t)"), {0, 100}}});
  EXPECT_EQ(CountAllocations([&] {
              loop->Apply(change);
              pacer->Run();
            }),
            0);
  EXPECT_EQ(loop->supervisor().trip().fault, Fault::kNonFiniteCommand);
}

}  // namespace
}  // namespace flyball
