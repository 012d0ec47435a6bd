#pragma once

#include <algorithm>
#include <vector>

#include "control/rig/random.h"
#include "control/rig/rig.h"
#include "control/runtime/controller.h"
#include "control/runtime/excitation/excitation.h"
#include "control/runtime/excitation/lag_model.h"
#include "control/runtime/excitation/waveform.h"

namespace flyball {

// Excites a stable or integrating rig: each input is a level plus a waveform.
//
// The levels are those that, by a LagModel, carry the outputs to a target within their working
// band. Four things make up for that model being rough. Inputs stay near the values already
// tried, in a region that starts small. A level is dropped as soon as it is expected to lead out of
// the band. An output that may be a resonance is braked before it swings too far. And whatever the
// model says, an output that heads for a limit causes a retreat and lowers the boldness, which
// makes later moves smaller and smoother.
//
// It opens with pulses of growing size and length, since a steady push cannot tell a long delay
// from a low gain. If an input starts outside the range that the user gave, it opens by leading it
// there instead.
//
// Inside, signals run from 0 at their lower limit to 1 at their upper, and times are in samples.
class Explorer final : public Controller {
 public:
  Explorer(const Rig& rig, const ExcitationOptions& options);

  void Reset() noexcept override;
  void Step(const Observation& observation, std::span<double> command) noexcept override;

  // Lowers the boldness.
  void Soften() noexcept;

 private:
  static constexpr int kListening = 8;  // Samples before the first move.
  static constexpr double kFirstReach = 0.02;
  static constexpr double kShortestLevel = 8;

  struct Range {
    double low = 0;
    double high = 0;

    double middle() const { return (low + high) / 2; }
    double width() const { return high - low; }
    bool Meets(const Range& other) const { return low <= other.high && other.low <= high; }
    Range With(double value) const { return {std::min(low, value), std::max(high, value)}; }
  };

  struct Actuator {
    Waveform waveform;
    double start = 0;
    Range bounds;        // What the user allows.
    double lasting = 0;  // The input, filtered as the rig would.
    Range tried;         // By `lasting`.
    double whim = 0;     // The level, as far as the targets leave a choice.
    double level = 0;
    double eased = 0;  // Follows the level.
    double swing = 0;  // The waveform's amplitude.
  };

  struct Sensor {
    bool steered = false;  // Whether it has targets, or only has to stay in its band.
    Range asked;           // The band that the task asks for.
    Range band;
    double start = 0;
    double drift = 0;  // Its slope before the first move, if that was marked.
    Range seen;
    double target = 0;
    double place = 0;   // In a sequence that spreads targets evenly.
    double smooth = 0;  // The reading, filtered.
    double slope = 0;
    double forecast = 0;
    double alarm_at = 0;  // The excursion that causes the next retreat.
  };

  void Begin() noexcept;
  bool DriftHasEnded() noexcept;
  bool Stranded() noexcept;
  Range BoundsOf(int input, double start) const noexcept;
  Range BandOf(int output) const noexcept;
  void FitBandsToRanges() noexcept;
  void Approach() noexcept;
  void Drive(std::span<double> command) noexcept;
  void MeasureTimeScale() noexcept;
  // How far the output is from its band towards the limit, from 0 to 1, `ahead` samples on.
  double Excursion(const Sensor& sensor, double ahead) const noexcept;
  Range HomeOf(const Sensor& sensor) const noexcept;
  void CatchSwing(int output, std::span<double> inputs) noexcept;
  bool HeadsForLimit() noexcept;
  bool LeadsOutOfBand() const noexcept;
  bool RetreatHasFailed() const noexcept;
  void Retreat() noexcept;
  void NextLevel() noexcept;
  bool RestInOpening() noexcept;
  bool Centred(double samples) const noexcept;
  void ChooseTargets() noexcept;
  // Sets the levels that reach the targets in `samples`, and returns whether they had to be held
  // in.
  bool Aim(double samples) noexcept;
  double EasingAgainstRinging() const noexcept;
  void SizeSwings() noexcept;
  Range Allowed(int input, double samples) const noexcept;
  double Forecast(int output, double samples) const noexcept;
  double Reach() const noexcept;
  Tempo WaveformTempo() const noexcept;
  // Whether the output has done enough for its model to mean something.
  bool Stirred(int output) const noexcept;
  bool has_levels() const noexcept;

  const Rig rig_;
  const ExcitationOptions options_;
  const double budget_;  // The length of the recording.
  Random random_;
  LagModel model_;
  std::vector<Actuator> actuators_;
  std::vector<Sensor> sensors_;
  std::vector<double> u_, y_, gains_;
  std::vector<double> origin_;  // The inputs before the recording.

  bool led_ = false;     // Whether an input started outside its range.
  double approach_ = 1;  // How much of the way to the ranges lies behind.
  int beginnings_ = 0;
  long now_ = 0;  // Since the latest beginning.
  long level_start_ = 0;
  long level_end_ = 0;
  long retreat_end_ = 0;
  int stranded_for_ = 0;
  double stranded_at_ = 0;  // How far the outputs were from their bands at first.
  int attempts_ = 0;        // At the present targets.
  bool opening_ = true;
  bool resting_ = false;
  double growth_ = 0;
  double boldness_ = 1;
  double worst_excursion_ = 0;  // During the present level.
  double time_scale_ = 0;
  double delay_ = 0;
  double ringing_ = 0;  // How long a move must take so as not to set the rig ringing.
};

}  // namespace flyball
