// Puts a log's signals on one increasing time axis.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "control/rig/recording.h"

namespace flyball {

// Signals are numbered inputs first. They are grouped in tracks, one for each time column or
// tag; usually there is one. Track 0 gives the rows, and the others are resampled at its times:
// inputs are held and outputs interpolated. If track 0 is written on change, every track's times
// give rows instead, and all signals are held.
class Timeline {
 public:
  struct Track {
    std::vector<size_t> signals;
    std::vector<double> time;                 // Never decreasing.
    std::vector<std::vector<double>> values;  // One vector for each of `signals`.
  };

  Timeline(size_t inputs, size_t outputs, double period_s)
      : inputs_(inputs), outputs_(outputs), period_s_(period_s) {}

  // For the caller to fill.
  std::vector<Track>& tracks() { return tracks_; }

  // Moves the rows that no later sample can change into `block`: at the end, all of them.
  void Take(bool at_end, Recording& block);

  size_t waiting_values() const;
  int64_t spread_rows() const { return spread_rows_; }
  bool on_change() const { return on_change_; }

 private:
  double Reached() const;
  void TakeRows(size_t rows, Recording& block);
  void TakeChanges(double until, Recording& block);
  void Spread(std::vector<double>& time, double next);
  std::vector<double>& Signal(Recording& block, size_t signal) const;
  void Resample(Track& track, Recording& block) const;

  size_t inputs_;
  size_t outputs_;
  double period_s_;
  std::vector<Track> tracks_;
  int64_t spread_rows_ = 0;
  bool on_change_ = false;
  std::optional<double> taken_;  // The time of the last row that was taken.
};

}  // namespace flyball
