#pragma once

#include <optional>
#include <vector>

#include "gateway/monitor/gain_estimator.h"
#include "gateway/monitor/monitor.h"
#include "gateway/monitor/pulse_plan.h"
#include "gateway/monitor/pulse_train.h"
#include "gateway/monitor/sensor_noise.h"

namespace flyball {

// Watches how the rig departs from its twin.
//
// The twin runs blind beside the rig: it gets the same inputs but none of the readings, so it shows
// where the outputs would be if the sensors were wrong. When a reading departs far from it, or
// freezes, pulses on an input measure the share of the twin's response that the output shows. If
// that is normal, the departure was a load, and the blind twin takes it on.
class TwinMonitor final : public Monitor {
 public:
  TwinMonitor(const Rig& rig, const Twin& twin);

  std::optional<Finding> Step(const Observation& observation,
                              std::span<double> command) noexcept override;
  std::optional<int> testing() const noexcept override;

 private:
  struct Watch {
    enum Standing {
      kTrusted,
      kSuspect,   // It awaits its test, or is being tested.
      kCleared,   // It has passed, and the blind twin is taking on the load.
      kDoubtful,  // It has barely passed, and the blind twin keeps its departure.
    };

    Track track;
    Output limits;
    double visible = 0;  // See VisibleResponse.
    long patience = 0;   // With an input that stays at a limit.
    Standing standing = kTrusted;
    SensorNoise noise;
    double reading = 0;
    double smooth = 0;  // Its recent mean.
    double blind = 0;   // What the blind twin reads.
    double speed = 0;   // Of the reading, per sample.
    long departed_for = 0;
    long pinned_for = 0;

    // Whether the blind twin is most of the way from the task's range to a limit.
    bool in_danger() const noexcept;
  };

  // The gain that the rounds of a test show together.
  struct Evidence {
    void Add(double gain, double doubt) noexcept {
      sum += gain / (doubt * doubt);
      weight += 1 / (doubt * doubt);
    }
    double gain() const noexcept { return sum / weight; }
    double doubt() const noexcept { return 1 / std::sqrt(weight); }

    double sum = 0, weight = 0;
  };

  void AdvanceBlindTwin(std::span<const double> measured) noexcept;
  double NewLoad(int input) const noexcept;
  void Follow(int track, const Observation& observation) noexcept;
  void BeginTest(int track, const Observation& observation) noexcept;
  bool InTrouble(const Watch& watch) const noexcept;
  std::optional<Finding> EndRound() noexcept;

  const Rig rig_;
  const PulsePlan plan_;
  const double retention_;  // The share of its departure that the blind twin keeps in a sample.
  GainEstimator estimator_;
  std::vector<Watch> watches_;
  std::vector<double> blind_;  // [x; d; b], as in the observer.
  std::vector<double> xu_, y_;
  std::vector<double> news_, disturbed_;  // The disturbances' innovations, and their effect on x.
  std::vector<double> last_applied_;
  std::optional<PulseTrain> test_;
  Evidence rounds_;
  int tested_ = 0;        // The track.
  int adopting_for_ = 0;  // Samples left in which the blind twin takes on the observer's load.
  bool first_ = true;
};

}  // namespace flyball
