#include "control/learning/data/channel.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace flyball {
namespace {

double Resolution(const Vector& samples) {
  const double range = samples.maxCoeff() - samples.minCoeff();
  const Eigen::ArrayXd steps = Differences(samples).cwiseAbs();
  return (steps > 1e-9 * range).select(steps, range).minCoeff();
}

void RemoveSpikes(const Vector& samples, Channel& channel) {
  const int count = samples.size();
  // How far a sample ordinarily lies from the line between its neighbours.
  const double bend = Quantile(Differences(Differences(samples)).cwiseAbs(), 0.8) / 2;
  for (int k = 0; k < count; ++k) {
    std::array<double, 5> window;
    std::copy_n(samples.data() + std::clamp(k - 2, 0, count - 5), 5, window.begin());
    // A sharp peak has steep sides, which a spike lacks.
    const double nearby = std::min(std::abs(window[1] - window[0]), std::abs(window[4] - window[3]));
    std::ranges::sort(window);
    const double limit = 8 * std::max({bend, nearby, channel.resolution});
    if (std::abs(samples[k] - window[2]) > limit) {
      channel.spikes.push_back(k);
      channel.cleaned[k] = window[2];
    }
  }
}

// A sensor saturates at its highest reading if far more samples pile up there than just below, as
// they do not where a signal merely settles. A rest at the start does not count.
bool ClipsAtTop(const Vector& samples, double resolution) {
  const double top = samples.maxCoeff(), range = top - samples.minCoeff();
  const double band = std::max(1.5 * resolution, 0.01 * range), rounding = 1e-7 * range;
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

// A frozen reading ends in a jump, where one that rests ends in an ordinary step.
void FindStuck(const Vector& samples, Channel& channel) {
  constexpr int kShortest = 15;
  const Vector steps = Differences(samples).cwiseAbs();
  const double jump = 3 * std::max(Quantile(steps, 0.9), channel.resolution);
  // Noise leaves few readings equal to the one before.
  const bool noisy = channel.noise > 2 * channel.resolution && Quantile(steps, 0.3) > 0 &&
                     channel.noise > 0.2 * Quantile(steps, 0.5);
  for (int begin = 0, end = 1; begin < samples.size(); begin = end++) {
    while (end < samples.size() && samples[end] == samples[begin]) ++end;
    const bool clipped = samples[begin] >= channel.clip_high || samples[begin] <= channel.clip_low;
    const bool jumps = begin > 0 && end < samples.size() && steps[end - 1] > jump &&
                       steps[begin - 1] > 2 * channel.resolution;
    if (end - begin < kShortest || clipped || !(noisy || jumps)) continue;
    for (int k = begin + 1; k < end; ++k) channel.stuck.push_back(k);
  }
}

}  // namespace

double Quantile(Vector values, double share) {
  if (values.size() == 0) return 0;
  double* wanted = values.data() + static_cast<Eigen::Index>(share * (values.size() - 1));
  std::nth_element(values.data(), wanted, values.data() + values.size());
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

Channel DescribeChannel(const Vector& samples) {
  Channel channel{.cleaned = samples};
  if (samples.size() < 8) return channel;
  channel.resolution = Resolution(samples);
  RemoveSpikes(samples, channel);
  const Vector& cleaned = channel.cleaned;
  // The third difference of white noise has 20 times its variance, and 80 % of a normal variable
  // lies within 1.28 deviations.
  const Vector rough = Differences(Differences(Differences(cleaned))).cwiseAbs();
  channel.noise = std::max(Quantile(rough, 0.8) / (1.28 * std::sqrt(20.0)),
                           channel.resolution / std::sqrt(12.0));
  if (ClipsAtTop(cleaned, channel.resolution)) channel.clip_high = cleaned.maxCoeff();
  if (ClipsAtTop(-cleaned, channel.resolution)) channel.clip_low = cleaned.minCoeff();
  FindStuck(cleaned, channel);
  return channel;
}

}  // namespace flyball
