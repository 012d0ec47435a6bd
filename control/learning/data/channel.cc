#include "control/learning/data/channel.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "control/rig/random.h"

namespace flyball {
namespace {

constexpr Eigen::Index kQuantileSamples = 6000;

// The second differences, of at least two values.
Vector Bends(const Vector& values) {
  const Eigen::Index count = values.size() - 2;
  return (values.tail(count) - values.segment(1, count)) -
         (values.segment(1, count) - values.head(count));
}

double Resolution(const Vector& samples) {
  const double range = samples.maxCoeff() - samples.minCoeff();
  double least = range;
  for (int k = 1; k < samples.size(); ++k) {
    const double step = std::abs(samples[k] - samples[k - 1]);
    if (step < least && step > 1e-9 * range) least = step;
  }
  return least;
}

// Short bursts that jump far outside the signal's range, such as a sensor's error code.
void RemoveBursts(ChannelFacts& channel) {
  constexpr int kLongest = 10;
  Vector& y = channel.cleaned;
  const double low = Quantile(y, 0.02), high = Quantile(y, 0.98), range = high - low;
  const auto wild = [&](int k) { return y[k] < low - range || y[k] > high + range; };
  for (int begin = 0, end = 0; begin < y.size(); begin = ++end) {
    while (end < y.size() && wild(end)) ++end;
    if (end == begin || end - begin > kLongest || end - begin == y.size()) continue;
    const double usual = y[begin > 0 ? begin - 1 : end];
    const double size = (y.segment(begin, end - begin).array() - usual).abs().maxCoeff();
    // A real excursion builds up and dies away.
    if (std::min(std::abs(y[begin] - usual), std::abs(y[end - 1] - usual)) < 0.8 * size) continue;
    if (size < range + 8 * channel.resolution) continue;
    for (int k = begin; k < end; ++k) {
      y[k] = usual;
      channel.spikes.push_back(k);
    }
  }
}

// One or two samples that stand far from those on both sides.
void RemoveSpikes(ChannelFacts& channel) {
  const Vector y = channel.cleaned;
  // How far a sample ordinarily lies from the line between its neighbours.
  const double bend = Quantile(Bends(y).cwiseAbs(), 0.8) / 2;
  const double limit = 8 * std::max(bend, channel.resolution);
  for (int k = 3; k + 3 < y.size(); ++k) {
    if (std::max(std::abs(y[k] - y[k - 2]), std::abs(y[k] - y[k + 2])) <= limit) continue;
    std::array<double, 5> window;
    std::copy_n(y.data() + k - 2, window.size(), window.begin());
    std::ranges::sort(window);
    // A sharp peak has steep sides, which a spike lacks.
    const auto apart = [&](int way) {
      return std::abs(y[k] - y[k + 2 * way]) > 6 * std::abs(y[k + 2 * way] - y[k + 3 * way]);
    };
    if (std::abs(y[k] - window[2]) > limit && apart(-1) && apart(1)) {
      channel.spikes.push_back(k);
      channel.cleaned[k] = window[2];
    }
  }
  std::ranges::sort(channel.spikes);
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

// Whether the readings from `first` on jitter by more than the sensor's steps, as noise does.
bool Jitters(const Vector& samples, int first, int count, double resolution) {
  if (first < 0 || first + count > samples.size()) return false;
  const Vector bends = Bends(samples.segment(first, count));
  const int turns = (bends.head(count - 3).cwiseProduct(bends.tail(count - 3)).array() < 0).count();
  return turns >= count / 2 && Quantile(bends.cwiseAbs(), 0.5) > 2.5 * resolution;
}

// A reading is frozen if its noise stops.
void FindStuck(const Vector& samples, ChannelFacts& channel) {
  constexpr int kShortest = 15, kNearby = 30;
  for (int begin = 0, end = 1; begin < samples.size(); begin = end++) {
    while (end < samples.size() && samples[end] == samples[begin]) ++end;
    const bool clipped = samples[begin] >= channel.clip_high || samples[begin] <= channel.clip_low;
    if (end - begin < kShortest || clipped) continue;
    if (!Jitters(samples, begin - kNearby, kNearby, channel.resolution) &&
        !Jitters(samples, end, kNearby, channel.resolution)) {
      continue;
    }
    for (int k = begin + 1; k < end; ++k) channel.stuck.push_back(k);
  }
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
  ChannelFacts channel{.cleaned = samples};
  if (samples.size() < 8) return channel;
  channel.resolution = Resolution(samples);
  RemoveBursts(channel);
  RemoveSpikes(channel);
  const Vector& cleaned = channel.cleaned;
  // The third difference of white noise has 20 times its variance, and 80 % of a normal variable
  // lies within 1.28 deviations.
  const Vector rough = Differences(Bends(cleaned)).cwiseAbs();
  channel.noise = std::max(Quantile(rough, 0.8) / (1.28 * std::sqrt(20.0)),
                           channel.resolution / std::sqrt(12.0));
  if (ClipsAtTop(cleaned, channel.resolution)) channel.clip_high = cleaned.maxCoeff();
  if (ClipsAtTop(-cleaned, channel.resolution)) channel.clip_low = cleaned.minCoeff();
  FindStuck(cleaned, channel);
  return channel;
}

}  // namespace flyball
