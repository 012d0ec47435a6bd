#pragma once

#include <algorithm>
#include <cmath>

#include "gateway/monitor/sensor_noise.h"

namespace flyball {

// A smoothed reading, and whether it breaks out of its course.
//
// A sensor that has come off stays where it is or drifts on ever more slowly, so it keeps between
// the level that it has reached and the line of its recent slope. One that responds does not.
class Trend {
 public:
  // `range` is the range over which the output is used.
  explicit Trend(double range) : range_(range) {}

  // The slope is averaged over `memory` samples.
  void Add(double reading, double memory) noexcept {
    noise_.Add(reading);
    if (std::isnan(level_)) level_ = lagging_ = reading;
    level_ += (reading - level_) / 4;
    lagging_ += (level_ - lagging_) / memory;
    slope_ = (level_ - lagging_) / (memory - 1);
    floor_ = std::max(floor_ + std::min(marked_slope_, 0.0), level_);
    ceiling_ = std::min(ceiling_ + std::max(marked_slope_, 0.0), level_);
  }

  // Takes the present level and slope as the course. The averaged slope lags behind a drift that
  // has only just begun, so it is steepened by `allowance`.
  void Mark(double allowance) noexcept {
    floor_ = ceiling_ = level_;
    marked_slope_ = allowance * slope_;
  }
  bool fell() const noexcept { return level_ < floor_ - significant(); }
  bool rose() const noexcept { return level_ > ceiling_ + significant(); }

  double level() const noexcept { return level_; }
  double range() const noexcept { return range_; }
  // A change of level that is not noise.
  double significant() const noexcept {
    // The steps of a very fast rig look like noise, hence the bound.
    const double noise = std::max(4 * noise_.deviation(), 1.5 * noise_.resolution());
    return std::min(noise, 0.1 * range_) + 0.01 * range_;
  }
  SensorNoise& noise() noexcept { return noise_; }

 private:
  double range_;
  SensorNoise noise_;
  double level_ = NAN, lagging_ = NAN, slope_ = 0;
  double floor_ = 0, ceiling_ = 0, marked_slope_ = 0;
};

}  // namespace flyball
