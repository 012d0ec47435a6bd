#include "client/logs/timeline.h"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace flyball {
namespace {

void DropFirst(size_t rows, Timeline::Track& track) {
  track.time.erase(track.time.begin(), track.time.begin() + rows);
  for (auto& values : track.values) values.erase(values.begin(), values.begin() + rows);
}

// Whether the times come as unevenly as changes do, and not by a clock.
bool AreUneven(const std::vector<double>& time) {
  std::vector<double> waits;
  for (size_t k = 1; k < time.size(); ++k) {
    if (time[k] > time[k - 1]) waits.push_back(time[k] - time[k - 1]);
  }
  std::ranges::sort(waits);
  return waits.size() >= 20 && waits[waits.size() * 9 / 10] > 2.5 * waits[waits.size() / 10];
}

}  // namespace

size_t Timeline::waiting_values() const {
  size_t count = 0;
  for (const Track& track : tracks_) count += track.time.size() * (1 + track.values.size());
  return count;
}

// The last time that every track has reached.
double Timeline::Reached() const {
  double reached = INFINITY;
  for (const Track& track : tracks_) {
    if (track.time.empty()) return -INFINITY;
    reached = std::min(reached, track.time.back());
  }
  return reached;
}

// A clock that is coarser than the sampling gives several rows the same time. They go a period
// apart, or closer if the next time leaves no room for that.
void Timeline::Spread(std::vector<double>& time, double next) {
  for (size_t begin = 0, end = 0; begin < time.size(); begin = end) {
    while (end < time.size() && time[end] == time[begin]) ++end;
    if (end - begin == 1) continue;
    const double room = (end < time.size() ? time[end] : next) - time[begin];
    const double step = std::min(period_s_ > 0 ? period_s_ : 1e-9, room / (end - begin));
    for (size_t k = begin + 1; k < end; ++k) time[k] += (k - begin) * step;
    spread_rows_ += end - begin - 1;
  }
}

std::vector<double>& Timeline::Signal(Recording& block, size_t signal) const {
  return signal < inputs_ ? block.inputs[signal] : block.outputs[signal - inputs_];
}

void Timeline::Resample(Track& track, Recording& block) const {
  size_t k = 0;  // The track's last sample at or before t.
  for (const double t : block.time) {
    while (k + 1 < track.time.size() && track.time[k + 1] <= t) ++k;
    const bool has_begun = !track.time.empty() && track.time[k] <= t;
    for (size_t s = 0; s < track.signals.size(); ++s) {
      const std::vector<double>& values = track.values[s];
      double value = NAN;
      if (has_begun && (on_change_ || track.time[k] == t || track.signals[s] < inputs_)) {
        value = values[k];
      } else if (has_begun && k + 1 < track.time.size()) {
        const double part = (t - track.time[k]) / (track.time[k + 1] - track.time[k]);
        value = std::lerp(values[k], values[k + 1], part);
      }
      Signal(block, track.signals[s]).push_back(value);
    }
  }
  DropFirst(k, track);
}

void Timeline::TakeChanges(double until, Recording& block) {
  block.time.clear();
  for (const Track& track : tracks_) {
    std::ranges::copy_if(track.time, std::back_inserter(block.time),
                         [&](double t) { return t > taken_.value_or(-INFINITY) && t < until; });
  }
  std::ranges::sort(block.time);
  block.time.erase(std::unique(block.time.begin(), block.time.end()), block.time.end());
  for (Track& track : tracks_) Resample(track, block);
}

void Timeline::Take(bool at_end, Recording& block) {
  Track& main = tracks_[0];
  const double until = at_end ? INFINITY : Reached();
  const size_t rows = std::ranges::lower_bound(main.time, until) - main.time.begin();
  block.inputs.resize(inputs_);
  block.outputs.resize(outputs_);
  for (size_t s = 0; s < inputs_ + outputs_; ++s) Signal(block, s).clear();
  if (!taken_ && rows > 0) on_change_ = tracks_.size() > 1 && AreUneven(main.time);
  on_change_ ? TakeChanges(until, block) : TakeRows(rows, block);
  if (!block.time.empty()) taken_ = block.time.back();
}

void Timeline::TakeRows(size_t rows, Recording& block) {
  Track& main = tracks_[0];
  block.time.assign(main.time.begin(), main.time.begin() + rows);
  Spread(block.time, rows < main.time.size() ? main.time[rows] : INFINITY);
  for (size_t s = 0; s < main.signals.size(); ++s) {
    Signal(block, main.signals[s]).assign(main.values[s].begin(), main.values[s].begin() + rows);
  }
  DropFirst(rows, main);
  for (size_t t = 1; t < tracks_.size(); ++t) Resample(tracks_[t], block);
}

}  // namespace flyball
