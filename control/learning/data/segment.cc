#include "control/learning/data/segment.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_format.h"
#include "control/learning/data/channel.h"

namespace flyball {
namespace {

constexpr double kLongestBridge = 3.5;  // Periods between the readings on either side.
constexpr double kSameRate = 0.02;      // Relative difference of two periods that count as equal.
constexpr double kSlowest = 1.25;       // Periods between the rows of a usable recording.

using Values = std::vector<double>;

// Fills short runs of invalid values: outputs along a straight line, inputs with the last value.
void Bridge(const Values& time, double period, bool hold, Values& values) {
  int last = -1;
  for (int k = 0; k < values.size(); ++k) {
    if (!std::isfinite(values[k])) continue;
    if (last >= 0 && time[k] - time[last] < kLongestBridge * period) {
      for (int i = last + 1; i < k; ++i) {
        const double share = static_cast<double>(i - last) / (k - last);
        values[i] = std::lerp(values[last], values[k], hold ? 0 : share);
      }
    }
    last = k;
  }
}

bool IsValid(const Recording& recording, int row) {
  const auto valid = [row](const Values& values) { return std::isfinite(values[row]); };
  return std::ranges::all_of(recording.inputs, valid) &&
         std::ranges::all_of(recording.outputs, valid);
}

// A copy with short runs of invalid values filled, or nothing if all are valid.
std::optional<Recording> Bridged(const Recording& recording, double period) {
  const auto valid = [](const Values& values) {
    return std::isfinite(Eigen::Map<const Vector>(values.data(), values.size()).sum());
  };
  if (std::ranges::all_of(recording.inputs, valid) &&
      std::ranges::all_of(recording.outputs, valid)) {
    return std::nullopt;
  }
  Recording bridged = recording;
  for (Values& input : bridged.inputs) Bridge(bridged.time, period, true, input);
  for (Values& output : bridged.outputs) Bridge(bridged.time, period, false, output);
  return bridged;
}

// Each row's place in periods, for rows at the rig's own rate: whole numbers, which jitter does not
// move. A late row is told from a lost one by the row after it.
Values CountTicks(std::span<const double> time, double period) {
  Values ticks(time.size());
  for (int k = 1; k < time.size(); ++k) {
    const double gap = time[k] - time[k - 1];
    double steps = gap < 1.4 * period ? 1 : std::round(gap / period);
    if (steps > 1 && k + 1 < time.size()) {
      steps = std::min(steps, std::round((time[k + 1] - time[k - 1]) / period) - 1);
    }
    ticks[k] = ticks[k - 1] + std::max(1.0, steps);
  }
  return ticks;
}

Values MeasureTicks(std::span<const double> time, double period) {
  Values ticks;
  for (const double t : time) ticks.push_back((t - time[0]) / period);
  return ticks;
}

// The rows from `first` on, at every whole tick: outputs interpolated, and inputs averaged over the
// period that follows.
Segment Resample(const Recording& recording, int first, const Values& ticks) {
  constexpr double kRounding = 1e-6;
  const int count = static_cast<int>(ticks.back() + kRounding) + 1, last = ticks.size() - 1;
  Segment segment{Matrix(recording.inputs.size(), count), Matrix(recording.outputs.size(), count)};
  for (int k = 0, row = 0; k < count; ++k) {
    while (row < last && ticks[row + 1] <= k + kRounding) ++row;
    const int next = std::min(row + 1, last);
    const double share = next > row ? (k - ticks[row]) / (ticks[next] - ticks[row]) : 0;
    for (int i = 0; i < segment.y.rows(); ++i) {
      const Values& y = recording.outputs[i];
      segment.y(i, k) =
          share < kRounding ? y[first + row] : std::lerp(y[first + row], y[first + next], share);
    }
    for (int i = 0; i < segment.u.rows(); ++i) {
      const Values& u = recording.inputs[i];
      segment.u(i, k) = u[first + row];
      for (int j = row + 1; j <= last && ticks[j] < k + 1 - kRounding; ++j) {
        segment.u(i, k) += (u[first + j] - u[first + j - 1]) * (k + 1 - ticks[j]);
      }
    }
  }
  return segment;
}

void Cut(const Recording& recording, double period, bool same_rate,
         std::vector<Segment>& segments) {
  const Values& time = recording.time;
  for (int begin = 0, end = 1; begin < time.size(); begin = end++) {
    if (!IsValid(recording, begin)) continue;
    while (end < time.size() && IsValid(recording, end) && time[end] >= time[end - 1] &&
           time[end] - time[end - 1] < kLongestBridge * period) {
      ++end;
    }
    const std::span stretch = std::span(time).subspan(begin, end - begin);
    segments.push_back(Resample(
        recording, begin, same_rate ? CountTicks(stretch, period) : MeasureTicks(stretch, period)));
  }
}

bool Fits(const Rig& rig, const Recording& recording) {
  const auto whole = [&](const Values& values) { return values.size() == recording.time.size(); };
  return recording.inputs.size() == rig.inputs.size() &&
         recording.outputs.size() == rig.outputs.size() &&
         std::ranges::all_of(recording.inputs, whole) &&
         std::ranges::all_of(recording.outputs, whole);
}

}  // namespace

double SamplePeriod(const Recording& recording) {
  if (recording.time.size() < 2) return 0;
  const Eigen::Map<const Vector> time(recording.time.data(), recording.time.size());
  const Vector steps = Differences(time);
  const double median = Quantile(steps, 0.5);
  // A coarse clock gives most rows the time of the row before.
  if (median <= 0) return steps.mean();
  const auto ordinary = ((steps.array() - median).abs() < 0.6 * median).cast<double>();
  return (ordinary * steps.array()).sum() / ordinary.sum();
}

absl::StatusOr<std::vector<Segment>> CutSegments(const Rig& rig,
                                                 std::span<const Recording> recordings) {
  std::vector<Segment> segments;
  for (const Recording& recording : recordings) {
    if (!Fits(rig, recording)) {
      return absl::InvalidArgumentError("A recording's signals are not those of the rig.");
    }
    const double period = SamplePeriod(recording);
    if (period > kSlowest * rig.period_s) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "A recording has a sample every %.4g s, but the rig's period is %.4g s, so it does not "
          "show what happens from one period to the next. Record at the rig's period, or set "
          "`period_s = %.4g` in the rig file.",
          period, rig.period_s, period));
    }
    const std::optional<Recording> bridged = Bridged(recording, rig.period_s);
    Cut(bridged ? *bridged : recording, rig.period_s,
        std::abs(period / rig.period_s - 1) < kSameRate, segments);
  }
  return segments;
}

int CountSamples(std::span<const Segment> segments) {
  int count = 0;
  for (const Segment& segment : segments) count += segment.y.cols();
  return count;
}

Vector JoinSignal(std::span<const Segment> segments, Matrix Segment::*kind, int index) {
  Vector values(CountSamples(segments));
  Eigen::Index first = 0;
  for (const Segment& segment : segments) {
    values.segment(first, segment.y.cols()) = (segment.*kind).row(index);
    first += segment.y.cols();
  }
  return values;
}

}  // namespace flyball
