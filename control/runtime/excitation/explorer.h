#pragma once

#include <vector>

#include "control/rig/random.h"
#include "control/rig/rig.h"
#include "control/runtime/controller.h"
#include "control/runtime/excitation/excitation.h"
#include "control/runtime/excitation/explored_rig.h"
#include "control/runtime/excitation/lag_model.h"
#include "control/runtime/excitation/safety_filter.h"
#include "control/runtime/excitation/waveform.h"
#include "control/runtime/modulator.h"

namespace flyball {

// Excites a stable or integrating rig: each input is a level plus a waveform.
//
// The levels are those that, by a LagModel, carry the outputs to targets within their bands. That
// model is rough, so inputs stay near the values already tried, in a region that starts small, and
// every command passes a SafetyFilter.
//
// Inside, signals run from 0 at their lower limit to 1 at their upper, and times are in samples.
class Explorer final : public Controller {
 public:
  Explorer(const Rig& rig, const ExcitationOptions& options);

  void Reset() noexcept override;
  void Step(const Observation& observation, std::span<double> command) noexcept override;

  // Lowers the boldness, which makes waveforms smaller and the approach slower.
  void Soften() noexcept;

 private:
  enum class Phase {
    kApproach,  // Leads inputs that start outside the user's ranges there.
    kListen,    // Holds still, to see whether the rig is at rest.
    kPulse,     // Pulses and rests take turns and grow until an output responds, since a steady
    kRest,      // push cannot tell a long delay from a low gain.
    kExplore,   // One level after another.
    kRetreat,   // Follows an alarm, in any phase.
  };

  // How an input is being moved.
  struct Lever {
    Waveform waveform;
    double start = 0;
    Range bounds;  // What the user allows.
    double max_move = 0;
    double lasting = 0;  // The input, filtered as the rig would.
    Range tried;         // By `lasting`.
    double whim = 0;     // The level, as far as the targets leave a choice.
    double level = 0;
    double eased = 0;  // Follows the level.
    double swing = 0;  // The waveform's amplitude.
  };

  struct Sensor {
    Range asked;           // The band that the task asks for.
    bool steered = false;  // Whether it has targets, or only has to stay in its band.
    double drift = 0;      // Its slope while listening, if that was marked.
    double target = 0;
    double place = 0;  // In a sequence that spreads targets evenly.
    double forecast = 0;
  };

  void Begin() noexcept;
  Range BoundsOf(int input) const noexcept;
  Range BandOf(int output) const noexcept;
  bool DriftHasEnded() noexcept;
  void MeasureTimeScale() noexcept;
  void FitBandsToRanges() noexcept;

  void Enter(Phase phase, double samples) noexcept;
  void NextPhase() noexcept;
  void Approach() noexcept;
  void Explore() noexcept;
  void Retreat() noexcept;
  void Drive(std::span<double> command) noexcept;

  bool Centred() const noexcept;
  void ChooseTargets() noexcept;
  // Sets the levels that reach the targets in `samples`.
  void Aim(double samples) noexcept;
  void SizeSwings() noexcept;
  Range Allowed(int input) const noexcept;
  double LeastHorizon() const noexcept;
  double Forecast(int output, double samples) const noexcept;
  Tempo WaveformTempo() const noexcept;
  // Whether the output has done enough for its model to mean something.
  bool Stirred(int output) const noexcept;
  bool has_levels() const noexcept { return options_.kind <= ExcitationKind::kSteps; }

  ExploredRig explored_;
  const Rig& rig_;
  const double shortest_hold_;
  Modulator modulator_;
  const ExcitationOptions options_;
  const double budget_;  // The length of the recording.
  Random random_;
  LagModel model_;
  SafetyFilter filter_;
  std::vector<Lever> levers_;
  std::vector<Sensor> sensors_;
  std::vector<Range> allowed_;
  std::vector<double> u_, y_, gains_;
  std::vector<double> origin_;  // The inputs before the recording.

  Phase phase_ = Phase::kListen;
  long now_ = 0;  // Since the latest beginning.
  long phase_end_ = 0;
  int beginnings_ = 0;
  bool led_ = false;     // Whether an input started outside its range.
  double approach_ = 1;  // How much of the way to the ranges lies behind.
  int attempts_ = 0;     // At the present targets.
  double growth_ = 0;    // Of the reach, which is whole at 1.
  double reach_ = 0;     // How far an input may be from its start.
  double boldness_ = 1;
  double time_scale_ = 0;
  double delay_ = 0;
  double easing_ = 0;  // How long the present move takes.
};

}  // namespace flyball
