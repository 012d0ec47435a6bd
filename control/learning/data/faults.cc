#include "control/learning/data/faults.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "control/learning/data/channel.h"

namespace flyball {
namespace {

// Each finder takes readings with none missing, and returns the places of the faulty ones.
using Places = std::vector<int>;

Vector Bends(const Vector& y) { return Differences(Differences(y)); }

// Whether the readings from `first` on jitter by more than the sensor's steps, as noise does.
bool Jitters(const Vector& y, int first, int count, double resolution) {
  if (first < 0 || first + count > y.size()) return false;
  const Vector bends = Bends(y.segment(first, count));
  const int turns = (bends.head(count - 3).cwiseProduct(bends.tail(count - 3)).array() < 0).count();
  return turns >= count / 2 && Quantile(bends.cwiseAbs(), 0.5) > 2.5 * resolution;
}

// Whether the step from reading k to the next in that way is `times` the few that follow it.
bool Jumps(const Vector& y, int k, int way, double times) {
  constexpr int kSteps = 3;
  const int last = k + way * (kSteps + 1);
  if (last < 0 || last >= y.size()) return true;
  const Vector steps = Differences(y.segment(std::min(k + way, last), kSteps + 1));
  return std::abs(y[k + way] - y[k]) > times * steps.cwiseAbs().maxCoeff();
}

// A reading is stuck if its noise stops, and it later jumps to catch up: a rig that friction holds
// moves off smoothly. A short run counts if it also starts with a jump, as an error code does.
Places FindStuck(const Vector& y, const ChannelFacts& channel) {
  constexpr int kShortest = 15, kShortestCode = 3, kNearby = 30;
  Places stuck;
  for (int begin = 0, end = 1; begin < y.size(); begin = end++) {
    while (end < y.size() && y[end] == y[begin]) ++end;
    if (end - begin < kShortestCode) continue;
    const bool code = begin > 0 && Jumps(y, begin, -1, 6) && Jumps(y, end - 1, 1, 6);
    const bool clipped = y[begin] >= channel.clip_high || y[begin] <= channel.clip_low;
    if (!code && (end - begin < kShortest || clipped || !Jumps(y, end - 1, 1, 2))) continue;
    if (!Jitters(y, begin - kNearby, kNearby, channel.resolution) &&
        !Jitters(y, end, kNearby, channel.resolution)) {
      continue;
    }
    for (int k = code ? begin : begin + 1; k < end; ++k) stuck.push_back(k);
  }
  return stuck;
}

// Short bursts that jump far outside the signal's range.
Places FindBursts(const Vector& y, const ChannelFacts& channel) {
  constexpr int kLongest = 10;
  const double low = Quantile(y, 0.02), high = Quantile(y, 0.98), range = high - low;
  const auto wild = [&](int k) { return y[k] < low - range || y[k] > high + range; };
  Places bursts;
  for (int begin = 0, end = 0; begin < y.size(); begin = ++end) {
    while (end < y.size() && wild(end)) ++end;
    if (end == begin || end - begin > kLongest || end - begin == y.size()) continue;
    const double usual = y[begin > 0 ? begin - 1 : end];
    const double size = (y.segment(begin, end - begin).array() - usual).abs().maxCoeff();
    // A real excursion builds up and dies away.
    if (std::min(std::abs(y[begin] - usual), std::abs(y[end - 1] - usual)) < 0.8 * size) continue;
    if (size < range + 8 * channel.resolution) continue;
    for (int k = begin; k < end; ++k) bursts.push_back(k);
  }
  return bursts;
}

// One or two readings that stand far from those on both sides.
Places FindSpikes(const Vector& y, const ChannelFacts& channel) {
  // How far a reading ordinarily lies from the line between its neighbours.
  const double bend = Quantile(Bends(y).cwiseAbs(), 0.8) / 2;
  const double limit = 8 * std::max(bend, channel.resolution);
  const int last = y.size() - 1;
  const auto mirrored = [&](int k) { return y[last - std::abs(last - std::abs(k))]; };
  Places spikes;
  for (int k = 0; k <= last; ++k) {
    if (std::max(std::abs(y[k] - mirrored(k - 2)), std::abs(y[k] - mirrored(k + 2))) <= limit) {
      continue;
    }
    std::array<double, 5> window;
    for (int i = 0; i < window.size(); ++i) window[i] = mirrored(k + i - 2);
    std::ranges::sort(window);
    // A sharp peak has steep sides, which a spike lacks. One of a side's three may be a spike too.
    const auto apart = [&](int way) {
      const auto from = [&](int near, int far) {
        const double side = mirrored(k + near * way);
        return std::abs(y[k] - side) > 6 * std::abs(side - mirrored(k + far * way));
      };
      return from(1, 2) || from(1, 3) || from(2, 3);
    };
    if (std::abs(y[k] - window[2]) > limit && apart(-1) && apart(1)) spikes.push_back(k);
  }
  return spikes;
}

}  // namespace

SensorFaults RemoveFaults(Vector& samples) {
  const ChannelFacts channel = DescribeChannel(samples);
  const auto remove = [&](auto find, std::vector<int>& removed) {
    std::vector<int> read;
    for (int k = 0; k < samples.size(); ++k) {
      if (!std::isnan(samples[k])) read.push_back(k);
    }
    if (read.size() < 8) return false;
    const Places places = find(samples(read), channel);
    for (const int place : places) samples[removed.emplace_back(read[place])] = NAN;
    return !places.empty();
  };
  SensorFaults faults;
  remove(FindStuck, faults.stuck);
  remove(FindBursts, faults.wild);
  // Spikes can hide others beside them.
  if (remove(FindSpikes, faults.wild)) remove(FindSpikes, faults.wild);
  std::ranges::sort(faults.wild);
  return faults;
}

bool SeemsToWrap(const Vector& readings) {
  if (readings.size() < 2) return false;
  const double low = readings.minCoeff(), range = readings.maxCoeff() - low;
  const Eigen::ArrayXd steps = Differences(readings).cwiseAbs() / range;
  const int across = (steps > 0.85).count(), partway = (steps > 0.3).count() - across;
  // A signal that only switches between two levels is never in the middle.
  const int middle = (((readings.array() - low) / range - 0.5).abs() < 0.4).count();
  return across > 5 * partway && middle > 4 * across;
}

int SamplesBetweenChanges(const Vector& samples) {
  std::vector<double> changes;
  for (int k = 0, last = -1; k < samples.size(); ++k) {
    if (std::isnan(samples[k]) || (last >= 0 && samples[k] == samples[last])) continue;
    changes.push_back(last = k);
  }
  if (changes.size() < 20) return 1;
  const Vector waits = Differences(Eigen::Map<const Vector>(changes.data(), changes.size()));
  // A coarse sensor may read the same twice. One whose clock is not the log's is a sample out.
  const double usual = Quantile(waits, 0.1), slack = usual >= 5 ? 1 : 0;
  const Eigen::ArrayXd off = waits.array() - usual * (waits.array() / usual).round();
  const bool steady =
      (off.abs() <= slack).count() >= 0.95 * waits.size() && Quantile(waits, 0.5) <= usual + slack;
  return steady ? static_cast<int>(Quantile(waits, 0.5)) : 1;
}

}  // namespace flyball
