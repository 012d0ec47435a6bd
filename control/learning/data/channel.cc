#include "control/learning/data/channel.h"

#include <algorithm>
#include <cmath>

#include "control/rig/random.h"

namespace flyball {
namespace {

constexpr Eigen::Index kQuantileSamples = 6000;

double Resolution(const Vector& samples) {
  const double range = samples.maxCoeff() - samples.minCoeff();
  double least = range;
  for (int k = 1; k < samples.size(); ++k) {
    const double step = std::abs(samples[k] - samples[k - 1]);
    if (step < least && step > 1e-9 * range) least = step;
  }
  return least;
}

// A sensor saturates at its highest reading if far more samples pile up there than just below, as
// they do not where a signal merely settles. A rest at the start does not count.
bool ClipsAtTop(const Vector& samples, double resolution) {
  const double top = samples.maxCoeff(), range = top - samples.minCoeff();
  const double band = std::max(2.5 * resolution, 0.01 * range), rounding = 1e-7 * range;
  if ((samples.array() >= top - rounding).count() < 8) return false;
  int at = 0, below = 0, between = 0;
  for (const double value : samples) {
    if (value >= top - rounding) {
      at += between > 0;
    } else {
      below += value >= top - band;
      between += value > top - 0.9 * range;
    }
  }
  return at >= 8 && at > 2 * below && between > 0.2 * samples.size() && range > 8 * resolution;
}

}  // namespace

double Quantile(const Vector& values, double share) {
  if (values.size() == 0) return 0;
  Vector some = values.head(std::min(values.size(), kQuantileSamples));
  Random random(0);
  for (int i = 0; some.size() < values.size() && i < some.size(); ++i) {
    some[i] = values[(i * values.size() + random.Below(values.size())) / some.size()];
  }
  double* wanted = some.data() + static_cast<Eigen::Index>(share * (some.size() - 1));
  std::nth_element(some.data(), wanted, some.data() + some.size());
  return *wanted;
}

Vector Differences(const Vector& values) {
  const Eigen::Index count = std::max<Eigen::Index>(0, values.size() - 1);
  return values.tail(count) - values.head(count);
}

Vector Readings(const Vector& samples) {
  Vector readings(samples.size());
  const auto end = std::copy_if(samples.begin(), samples.end(), readings.begin(),
                                [](double sample) { return !std::isnan(sample); });
  return readings.head(end - readings.begin());
}

double Spread(const Vector& values) {
  return std::sqrt((values.array() - values.mean()).square().mean());
}

double CorrelationSpan(const Vector& values) {
  const double squares = values.squaredNorm();
  double span = 1;
  for (int lag = 1, stride = 1; lag < values.size() / 4; lag += stride, stride = 1 + lag / 8) {
    const int count = values.size() - lag;
    const double correlation = values.head(count).dot(values.tail(count)) / squares;
    if (!(correlation > 0.05)) break;
    span += 2 * correlation * stride;
  }
  return span;
}

ChannelFacts DescribeChannel(const Vector& samples) {
  ChannelFacts channel;
  const Vector y = Readings(samples);
  if (y.size() < 8) return channel;
  channel.resolution = Resolution(y);
  // The third difference of white noise has 20 times its variance, and 80 % of a normal variable
  // lies within 1.28 deviations.
  const Vector rough = Differences(Differences(Differences(y))).cwiseAbs();
  channel.noise = std::max(Quantile(rough, 0.8) / (1.28 * std::sqrt(20.0)),
                           channel.resolution / std::sqrt(12.0));
  if (ClipsAtTop(y, channel.resolution)) channel.clip_high = y.maxCoeff();
  if (ClipsAtTop(-y, channel.resolution)) channel.clip_low = y.minCoeff();
  return channel;
}

}  // namespace flyball
