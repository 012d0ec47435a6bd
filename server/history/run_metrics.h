// A run's metrics, in one pass over its samples. docs/server.md defines them.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "control/rig/report.h"
#include "control/rig/rig.h"

namespace flyball {

// What a run may have, besides the figures of single signals.
inline constexpr std::array<std::string_view, 10> kRunMetrics = {
    "rms_error", "iae",        "max_error", "overshoot", "settling_time",
    "effort",    "saturation", "cost",      "jitter",    "duration"};

// How well one output followed its reference.
class TrackingMeter {
 public:
  // `span` is that of the track's references.
  explicit TrackingMeter(double span) : span_(span) {}

  // Samples with a NaN are left out.
  void Add(double time, double output, double reference);
  // Ends the last step.
  void Finish();

  std::int64_t samples() const { return samples_; }
  double mean_square() const { return squares_ / static_cast<double>(samples_); }
  double absolute_sum() const { return absolutes_; }
  double max_error() const { return max_error_; }
  // The worst over the steps, if there were any. Overshoot is a share of the step.
  std::optional<double> overshoot() const { return overshoot_; }
  // Nothing also if some step had not settled when it ended.
  std::optional<double> settling_time() const { return unsettled_ ? std::nullopt : settling_time_; }

 private:
  // A stretch of constant reference.
  struct Step {
    double reference = std::numeric_limits<double>::quiet_NaN();
    double size = 0;  // The error with which it began.
    double start = 0;
    std::int64_t samples = 0;
    double beyond = 0;              // How far the output has gone past the reference.
    std::optional<double> settled;  // Since when it has been inside the band.
  };

  double span_;
  std::int64_t samples_ = 0;
  double squares_ = 0;
  double absolutes_ = 0;
  double max_error_ = 0;
  Step step_;
  std::optional<double> overshoot_;
  std::optional<double> settling_time_;
  bool unsettled_ = false;
};

// How hard one input worked.
class EffortMeter {
 public:
  explicit EffortMeter(const Signal& input) : min_(input.min), max_(input.max) {}

  // A move is counted only between valid samples with consecutive numbers.
  void Add(double number, double applied);

  std::int64_t samples() const { return samples_; }
  double mean_square_move() const {
    return moves_ == 0 ? 0 : squares_ / static_cast<double>(moves_);
  }
  double saturation() const {
    return static_cast<double>(saturated_) / static_cast<double>(samples_);
  }

 private:
  double min_;
  double max_;
  double last_number_ = -2;
  double last_applied_ = 0;
  std::int64_t samples_ = 0;
  std::int64_t moves_ = 0;
  std::int64_t saturated_ = 0;
  double squares_ = 0;
};

struct RunMeters {
  explicit RunMeters(const Rig& rig);

  // Call it once, with the same rig.
  std::vector<Figure> Finish(const Rig& rig);

  std::vector<TrackingMeter> tracks;
  std::vector<EffortMeter> inputs;
};

}  // namespace flyball
