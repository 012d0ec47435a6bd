#include "control/learning/data/segment.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "control/learning/data/channel.h"
#include "control/learning/data/on_change.h"
#include "control/learning/numerics/parallel.h"
#include "control/rig/status.h"
#include "control/runtime/signal_layer.h"

namespace flyball {
namespace {

constexpr double kLongestBridge = 3.5;  // Periods between the readings on either side.
constexpr double kSameRate = 0.02;      // Relative difference of two periods that count as equal.
constexpr double kSlowest = 1.25;       // Periods between the rows of a usable recording.

using Values = std::vector<double>;

// Fills an input's short runs of invalid values with the last value. One that is mostly empty is
// written only when it changes, and holds for however long.
void Bridge(const Values& time, double period, Values& values) {
  const auto empty = std::ranges::count_if(values, [](double u) { return std::isnan(u); });
  if (const auto last =
          std::find_if(values.rbegin(), values.rend(), [](double u) { return !std::isnan(u); });
      last != values.rend() && 2 * empty > values.size()) {
    values.back() = *last;
    period = INFINITY;
  }
  int last = -1;
  for (int k = 0; k < values.size(); ++k) {
    if (!std::isfinite(values[k])) continue;
    if (last >= 0 && time[k] - time[last] < kLongestBridge * period) {
      std::fill(values.begin() + last + 1, values.begin() + k, values[last]);
    }
    last = k;
  }
}

// Leaves only an output's fresh readings inside its limits, unwrapped, and counts those outside.
int KeepFresh(const Output& output, const Values& time, double period, Values& values) {
  int outside = 0;
  double read_at = 0, raw = NAN, angle = NAN;
  for (int k = 0; k < values.size(); ++k) {
    const double value = std::exchange(values[k], NAN);
    if (!std::isfinite(value)) continue;
    if (IsOutside(output, value)) {
      ++outside;
    } else if (output.every_s == 0 || value != raw ||
               time[k] - read_at > output.every_s - period / 2) {
      const bool turns = output.wraps > 0 && !std::isnan(angle);
      values[k] = angle =
          turns ? value - output.wraps * std::round((value - angle) / output.wraps) : value;
      raw = value;
      read_at = time[k];
    }
  }
  return outside;
}

bool HasInputs(const Recording& recording, int row) {
  return std::ranges::all_of(recording.inputs,
                             [row](const Values& values) { return std::isfinite(values[row]); });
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

// The rows from `first` on, at every whole tick: outputs interpolated between close readings or
// else taken at the nearest tick, and inputs averaged over the period that follows.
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
      const double following = ticks[next] - ticks[row] < 1.5 ? y[first + next] : NAN;
      segment.y(i, k) = y[first + row];
      if (share >= kRounding) segment.y(i, k) += share * (following - y[first + row]);
    }
    for (int i = 0; i < segment.u.rows(); ++i) {
      const Values& u = recording.inputs[i];
      segment.u(i, k) = u[first + row];
      for (int j = row + 1; j <= last && ticks[j] < k + 1 - kRounding; ++j) {
        segment.u(i, k) += (u[first + j] - u[first + j - 1]) * (k + 1 - ticks[j]);
      }
    }
  }
  for (int i = 0; i < segment.y.rows(); ++i) {
    for (int row = 0; row <= last; ++row) {
      double& nearest = segment.y(i, std::min<int>(std::lround(ticks[row]), count - 1));
      if (std::isnan(nearest)) nearest = recording.outputs[i][first + row];
    }
  }
  return segment;
}

void Cut(const Recording& recording, double period, bool same_rate,
         std::vector<Segment>& segments) {
  const Values& time = recording.time;
  for (int begin = 0, end = 1; begin < time.size(); begin = end++) {
    if (!HasInputs(recording, begin)) continue;
    while (end < time.size() && HasInputs(recording, end) && time[end] >= time[end - 1] &&
           time[end] - time[end - 1] < kLongestBridge * period) {
      ++end;
    }
    const std::span stretch = std::span(time).subspan(begin, end - begin);
    segments.push_back(Resample(
        recording, begin, same_rate ? CountTicks(stretch, period) : MeasureTicks(stretch, period)));
  }
}

SensorFaults RemoveFaults(std::span<Segment> segments, int output) {
  Vector samples = JoinSignal(segments, &Segment::y, output);
  SensorFaults faults = flyball::RemoveFaults(samples);
  Eigen::Index first = 0;
  for (Segment& segment : segments) {
    segment.y.row(output) = samples.segment(first, segment.y.cols());
    first += segment.y.cols();
  }
  return faults;
}

// Where a link froze, its rows repeat the inputs too, which are then unknown. Such rows are left
// out: those of a stuck stretch in which nothing at all changes.
std::vector<Segment> CutAtFrozenRows(std::vector<Segment> segments,
                                     std::span<const Screened> outputs) {
  constexpr int kShortest = 10;
  std::vector<bool> stuck(CountSamples(segments));
  for (const Screened& output : outputs) {
    for (const int k : output.faults.stuck) stuck[k] = true;
  }
  std::vector<Segment> pieces;
  int first = 0;
  for (Segment& segment : segments) {
    const auto& [u, y] = segment;
    const int count = y.cols();
    int kept = 0;
    const auto keep = [&](int end) {
      if (end > kept)
        pieces.push_back({u.middleCols(kept, end - kept), y.middleCols(kept, end - kept)});
    };
    for (int begin = 0, end = 0; begin < count; begin = ++end) {
      while (end < count && stuck[first + end]) ++end;
      if (end - begin < kShortest) continue;
      // A missing reading is no change.
      const auto changes = [&](const Matrix& signals) {
        return ((signals.middleCols(begin, end - begin - 1) -
                 signals.middleCols(begin + 1, end - begin - 1))
                    .array()
                    .abs() > 0)
            .any();
      };
      if (changes(u) || changes(y)) continue;
      keep(begin);
      kept = end;
    }
    if (kept == 0) {
      pieces.push_back(std::move(segment));
    } else {
      keep(count);
    }
    first += count;
  }
  return pieces;
}

void CentreAngles(const Rig& rig, Segment& segment) {
  for (int i = 0; i < rig.outputs.size(); ++i) {
    const double turn = rig.outputs[i].wraps;
    if (turn == 0) continue;
    const double off =
        Quantile(Readings(segment.y.row(i)), 0.5) - AngleCentre(rig.outputs[i], i, rig.task.tracks);
    segment.y.row(i).array() -= turn * std::round(off / turn);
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

bool IsOutside(const Output& output, double reading) {
  const double slack = 0.005 * output.span();
  return output.wraps == 0 && (reading < output.min - slack || reading > output.max + slack);
}

absl::StatusOr<Screening> Screen(const Rig& rig, std::span<const Recording> recordings) {
  std::vector<Segment> segments;
  std::vector<Screened> outputs(rig.outputs.size());
  for (Recording recording : recordings) {
    if (!Fits(rig, recording)) {
      return absl::InvalidArgumentError("A recording's signals are not those of the rig.");
    }
    for (Values& input : recording.inputs) Bridge(recording.time, rig.period_s, input);
    const bool on_change = IsWrittenOnChange(recording, rig.period_s);
    if (on_change) recording = WithQuietRows(recording, rig.period_s);
    const double period = on_change ? rig.period_s : SamplePeriod(recording);
    if (period > kSlowest * rig.period_s) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "A recording has a sample every %.4g s, but the rig's period is %.4g s, so it does not "
          "show what happens from one period to the next. Record at the rig's period, or set "
          "`period_s = %.4g` in the rig file.",
          period, rig.period_s, period));
    }
    for (int i = 0; i < outputs.size(); ++i) {
      outputs[i].outside += KeepFresh(rig.outputs[i], recording.time, period, recording.outputs[i]);
    }
    const bool same_rate = !on_change && std::abs(period / rig.period_s - 1) < kSameRate;
    Cut(recording, rig.period_s, same_rate, segments);
  }
  ParallelFor({}, outputs.size(), [&](int i) { outputs[i].faults = RemoveFaults(segments, i); });
  segments = CutAtFrozenRows(std::move(segments), outputs);
  std::erase_if(segments, [](const Segment& segment) { return segment.y.array().isNaN().all(); });
  for (Segment& segment : segments) CentreAngles(rig, segment);
  return Screening{std::move(segments), std::move(outputs)};
}

absl::StatusOr<std::vector<Segment>> CutSegments(const Rig& rig,
                                                 std::span<const Recording> recordings) {
  ASSIGN_OR_RETURN(Screening screening, Screen(rig, recordings));
  return std::move(screening.segments);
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
