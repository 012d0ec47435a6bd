#include "server/history/run_metrics.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

namespace flyball {
namespace {

constexpr double kPeriod = 1e-3;

// The error of a first-order lag after a step of −3 is 3·exp(−t/τ).
TEST(TrackingMeterTest, MatchesAFirstOrderLag) {
  const double tau = 0.5, duration = 10;
  TrackingMeter meter(/*span=*/4);
  for (double t = 0; t < duration; t += kPeriod) meter.Add(t, 1 + 3 * std::exp(-t / tau), 1);
  meter.Finish();
  EXPECT_NEAR(meter.absolute_sum() * kPeriod, 3 * tau, 3 * kPeriod);
  EXPECT_NEAR(meter.mean_square(), 9 * tau / 2 / duration, 9 * kPeriod / duration);
  EXPECT_NEAR(meter.settling_time().value(), tau * std::log(20), kPeriod);
  EXPECT_EQ(meter.overshoot(), 0);
  EXPECT_EQ(meter.max_error(), 3);
}

// A second-order system overshoots by exp(−πζ/√(1 − ζ²)).
TEST(TrackingMeterTest, MatchesASecondOrderOvershoot) {
  const double zeta = 0.3, damped = std::sqrt(1 - zeta * zeta);
  TrackingMeter meter(/*span=*/1);
  for (double t = 0; t < 30; t += kPeriod) {
    meter.Add(t, 1 - std::exp(-zeta * t) * std::sin(damped * t + std::acos(zeta)) / damped, 1);
  }
  meter.Finish();
  EXPECT_NEAR(meter.overshoot().value(), std::exp(-std::numbers::pi * zeta / damped), 1e-6);
}

TEST(TrackingMeterTest, HasNoSettlingTimeIfAnyStepNeverSettles) {
  TrackingMeter meter(/*span=*/1);
  for (int k = 0; k < 10; ++k) meter.Add(k, k == 0 ? 0 : 0.5, 0.5);
  for (int k = 10; k < 20; ++k) meter.Add(k, 0.5, 1);
  meter.Finish();
  EXPECT_EQ(meter.settling_time(), std::nullopt);
}

TEST(TrackingMeterTest, APathHasNoStepsAndInvalidSamplesDoNotCount) {
  TrackingMeter meter(/*span=*/1);
  for (int k = 0; k < 100; ++k) meter.Add(k, k % 10 == 0 ? NAN : 0, std::sin(k));
  meter.Finish();
  EXPECT_EQ(meter.samples(), 90);
  EXPECT_EQ(meter.overshoot(), std::nullopt);
}

TEST(EffortMeterTest, CountsNoMoveAcrossAGap) {
  EffortMeter meter({.min = 0, .max = 10});
  meter.Add(0, 0);
  meter.Add(1, 2);
  meter.Add(5, 10);
  meter.Add(6, 8);
  EXPECT_EQ(meter.mean_square_move(), 4);
  EXPECT_EQ(meter.saturation(), 0.5);
}

}  // namespace
}  // namespace flyball
