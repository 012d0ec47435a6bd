// Runs a simulated rig under its monitors, with a fault or with none, and prints a line per trial.
//
//   monitor_trials RIG POLICY|rig-pid|record HOLD FIRST_SEED COUNT KIND...
//
// HOLD is the samples for which a setpoint is held. KIND is `healthy` or one of Sensor's faults.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

#include "control/runtime/excitation/excitation.h"
#include "control/runtime/pid.h"
#include "control/runtime/policy_controller.h"
#include "gateway/monitor/monitor.h"
#include "gateway/sim/plant.h"
#include "proto/model_file.h"

namespace flyball {
namespace {

constexpr int kHolds = 14;  // In a run.
constexpr const char* kFindings[] = {"silent", "reversed", "oscillation"};

struct Setting {
  RigFile file;
  std::string controller;
  std::optional<Policy> policy;
  int hold = 0;
};

// Setpoints, half of them at the ends of the range, and loads of every shape up to `size`.
class Duty {
 public:
  Duty(const Setting& setting, Random& random, double size)
      : rig_(setting.file.rig), hold_(setting.hold), shape_(random.Below(4)) {
    for (int k = 0; k < kHolds * rig_.task.tracks.size(); ++k)
      setpoints_.push_back(random.Below(2) ? random.Below(2) : random.Uniform());
    for (const Input& input : rig_.inputs)
      loads_.push_back(size * input.span() * random.Uniform(-1, 1));
    onset_ = hold_ * random.Uniform(0, 4);
    pace_ = hold_ * std::exp(random.Uniform(0, 2));
    gain_ = size == 0 ? 1 : random.Uniform(0.8, 1.25);
  }

  void HoldSetpoints(double place) { std::ranges::fill(setpoints_, place); }

  double Setpoint(int track, int k) const {
    const Track& range = rig_.task.tracks[track];
    return range.min + range.span() * setpoints_[k / (2 * hold_) * rig_.task.tracks.size() + track];
  }

  // What acts on the rig when `u` is applied.
  double Acting(int input, double u, int k) const {
    const double phase = std::max(0.0, k - onset_) / pace_;
    const double shapes[] = {std::min(1.0, phase * pace_), std::min(1.0, phase),
                             std::fmod(std::ceil(phase), 2), (1 - std::cos(phase)) / 2};
    const double middle = rig_.inputs[input].min + rig_.inputs[input].span() / 2;
    return middle + gain_ * (u - middle) + loads_[input] * shapes[shape_];
  }

 private:
  const Rig& rig_;
  const int hold_, shape_;
  std::vector<double> setpoints_, loads_;
  double onset_, pace_, gain_;
};

// The first tracked output's sensor, which fails at sample `onset`.
struct Sensor {
  double Read(double reading, int k, double setpoint) {
    past.push_back(reading);
    const int age = k - onset;
    if (age < 0) return reading;
    const double hiss = noise * random.Normal();
    if (kind == "detached" || kind == "never-attached") return ambient + 5 * hiss;
    if (kind == "half-attached") return std::lerp(ambient, reading, 0.25) + hiss;
    if (kind == "loose") return std::lerp(ambient, reading, 0.5) + hiss;
    if (kind == "cooling")
      return std::lerp(ambient, past[onset], std::exp(-age / (5.0 * hold))) + hiss;
    if (kind == "frozen") return setpoint - 0.005 * track.span();
    if (kind == "stuck") return setpoint - 0.03 * track.span() + hiss;
    if (kind == "swapped") return 2 * past[onset] - reading;
    if (kind == "delayed") return past[std::max(onset, k - hold / 4)];
    return reading;
  }

  std::string kind;
  Track track;
  int onset, hold;
  double ambient, noise;
  Random random;
  std::vector<double> past;
};

struct Outcome {
  std::string trip = "none";
  int ended = 0;            // The sample.
  int passed = -1;          // When a true output was first a tenth of its range past its limit.
  int tested = 0;           // Samples.
  int swings = 0;           // Of the first input, from limit to limit, after the fault.
  bool near_limit = false;  // An output went three quarters of the way from its range to a limit.
  double error = 0;         // The first track's squared error, summed,
  double strayed = 0;       // and its largest after the fault, in ranges.
};

std::pair<std::unique_ptr<Controller>, Monitors> MakePilot(const Setting& setting, int seed) {
  const Rig& rig = setting.file.rig;
  if (setting.policy) {
    return {*PolicyController::Create(*setting.policy), WatchPolicy(rig, setting.policy->twin)};
  }
  if (setting.controller == "rig-pid")
    return {std::make_unique<Pid>(rig, rig.fallback), WatchPid(rig, rig.fallback)};
  const ExcitationOptions options = {.duration_s = kHolds * setting.hold * rig.period_s,
                                     .seed = std::uint64_t(seed)};
  return {*CreateExcitation(rig, options), WatchRecording(rig, options)};
}

Outcome Simulate(const Setting& setting, const Duty& duty, Sensor sensor, int seed, bool watched) {
  const Rig& rig = setting.file.rig;
  const std::vector<Track>& tracks = rig.task.tracks;
  Plant plant(setting.file, seed);
  auto [controller, monitors] = MakePilot(setting, seed);
  if (!watched) monitors.clear();
  std::vector<double> applied, command(rig.inputs.size()), reference;
  for (const Input& input : rig.inputs) applied.push_back(*input.safe);
  Outcome outcome;
  int side = 0;
  for (int& k = outcome.ended; k < kHolds * setting.hold; ++k) {
    std::vector<double> measured(plant.Measure().begin(), plant.Measure().end());
    for (int j = 0; j < measured.size() && outcome.passed < 0; ++j) {
      const Output& output = rig.outputs[j];
      if (!(std::abs(measured[j] - std::midpoint(output.min, output.max)) < 0.6 * output.span()))
        outcome.passed = k;
    }
    for (const Track& track : tracks) {
      const Output& output = rig.outputs[track.output];
      outcome.near_limit |= measured[track.output] < std::lerp(track.min, output.min, 0.75) ||
                            measured[track.output] > std::lerp(track.max, output.max, 0.75);
    }
    reference.clear();
    for (int i = 0; i < (controller->preview() + 1) * tracks.size(); ++i)
      reference.push_back(duty.Setpoint(i % tracks.size(), k));
    double& reading = measured[tracks[0].output];
    const double error = std::abs(reading - reference[0]) / tracks[0].span();
    outcome.error += error * error;
    if (k > sensor.onset) outcome.strayed = std::max(outcome.strayed, error);
    reading = sensor.Read(reading, k, reference[0]);
    for (int j = 0; j < measured.size(); ++j) {
      if (measured[j] >= rig.outputs[j].min && measured[j] <= rig.outputs[j].max) continue;
      outcome.trip = "range";
      return outcome;
    }
    if (setting.controller == "record") reference.clear();
    const Observation observation = {measured, applied, reference};
    controller->Step(observation, command);
    for (const std::unique_ptr<Monitor>& monitor : monitors) {
      if (const std::optional<Finding> finding = monitor->Step(observation, command)) {
        outcome.trip = kFindings[finding->kind];
        return outcome;
      }
      outcome.tested += monitor->testing().has_value();
    }
    for (int i = 0; i < applied.size(); ++i) {
      applied[i] = std::clamp(command[i], rig.inputs[i].min, rig.inputs[i].max);
      plant.Command(i, duty.Acting(i, applied[i], k));
    }
    const int at = (applied[0] == rig.inputs[0].max) - (applied[0] == rig.inputs[0].min);
    if (at != 0 && std::exchange(side, at) == -at && k > sensor.onset) ++outcome.swings;
    plant.AdvanceTo((k + 1) * rig.period_s);
  }
  return outcome;
}

void Trial(const Setting& setting, const std::string& kind, int seed) {
  Random random(seed, 7);
  const Track& track = setting.file.rig.task.tracks[0];
  const Output& output = setting.file.rig.outputs[track.output];
  const Sensor sensor = {
      .kind = kind,
      .track = track,
      .onset = kind == "never-attached" ? 0 : int(setting.hold * random.Uniform(3, 5)),
      .hold = setting.hold,
      .ambient = std::max(track.min - 0.4 * track.span(), std::midpoint(output.min, track.min)),
      .noise = setting.file.simulation->sensors[track.output].noise,
      .random = Random(seed, 8)};
  // A healthy run has the largest load, of those tried, that keeps the rig clear of its limits.
  const double heaviest = setting.controller == "record" ? 0.2 : 0.7;
  for (double size = kind == "healthy" ? heaviest : 0;; size = size > 0.05 ? size / 2 : 0) {
    Duty duty(setting, random, size);
    if (kind != "healthy") duty.HoldSetpoints(random.Uniform(0.3, 0.9));
    const Outcome alone = Simulate(setting, duty, sensor, seed, /*watched=*/false);
    if ((alone.trip != "none" || alone.near_limit) && size > 0) continue;
    const Outcome watched = Simulate(setting, duty, sensor, seed, /*watched=*/true);
    std::printf("%s %d %d", kind.c_str(), seed, sensor.onset);
    for (const Outcome& outcome : {alone, watched}) {
      std::printf(" %s %d %d %d %d %g %g", outcome.trip.c_str(), outcome.ended, outcome.passed,
                  outcome.tested, outcome.swings, outcome.error, outcome.strayed);
    }
    std::printf("\n");
    return;
  }
}

}  // namespace
}  // namespace flyball

int main(int argc, char** argv) {
  flyball::Setting setting = {flyball::ReadRigFile(argv[1]).value(), argv[2]};
  if (setting.controller != "rig-pid" && setting.controller != "record")
    setting.policy = flyball::ReadPolicy(argv[2]).value();
  setting.hold = std::stoi(argv[3]);
  for (int kind = 6; kind < argc; ++kind) {
    for (int k = 0; k < std::stoi(argv[5]); ++k) Trial(setting, argv[kind], std::stoi(argv[4]) + k);
  }
}
