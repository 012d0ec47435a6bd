#include "gateway/monitor/twin_monitor.h"

#include <algorithm>
#include <cmath>

#include "control/rig/actuator.h"

namespace flyball {
namespace {

constexpr int kConfirmations = 2;    // Samples, so that one wild reading starts no test.
constexpr double kLargeLoad = 0.25;  // Of an input's range.
constexpr int kRounds = 5;

// Shares of the twin's response.
constexpr double kAlike = 0.15;     // Two rounds that agree may differ by this.
constexpr double kWeak = 0.4;       // Less than this is more than a twin is wrong by.
constexpr double kNormal = 0.65;    // Less than this is not trusted near a limit.
constexpr double kSound = 0.8;      // More than this needs no larger pulse, even near a limit.
constexpr double kImplausible = 3;  // More than this comes from a twin that is lost.

// A twin that integrates or is unstable would run away by itself, so it forgets old departures.
double Retention(const PulsePlan& plan) {
  return std::min(1.0, 1 / (plan.growth * plan.growth * (1 + 0.2 / plan.crossing)));
}

// An angle has none.
Output LimitsOf(Output output) {
  if (output.wraps > 0) output.min = -(output.max = 1e9 * output.wraps);
  return output;
}

}  // namespace

TwinMonitor::TwinMonitor(const Rig& rig, const Twin& twin)
    : rig_(rig),
      plan_(PlanPulses(rig, twin)),
      retention_(Retention(plan_)),
      estimator_(rig, twin, plan_),
      blind_(estimator_.observer().size),
      xu_(twin.states() + rig.inputs.size()),
      y_(rig.outputs.size()),
      news_(y_.size()),
      disturbed_(twin.states()),
      last_applied_(rig.inputs.size()) {
  for (const Track& track : rig.task.tracks) {
    watches_.push_back({.track = track,
                        .limits = LimitsOf(rig.outputs[track.output]),
                        .visible = VisibleResponse(twin, track),
                        .patience = 20 + twin.delay() + 3 * plan_.crossing});
  }
}

bool TwinMonitor::Watch::in_danger() const noexcept {
  return blind < std::lerp(track.min, limits.min, 0.75) ||
         blind > std::lerp(track.max, limits.max, 0.75);
}

std::optional<int> TwinMonitor::testing() const noexcept {
  if (!test_) return std::nullopt;
  return watches_[tested_].track.output;
}

std::optional<Finding> TwinMonitor::Step(const Observation& observation,
                                         std::span<double> command) noexcept {
  estimator_.Step(observation);
  AdvanceBlindTwin(observation.measured);
  for (int t = 0; t < watches_.size(); ++t) Follow(t, observation);
  std::ranges::copy(observation.applied, last_applied_.begin());
  if (test_ && test_->round_over()) {
    if (const std::optional<Finding> finding = EndRound()) return finding;
  }
  if (!test_) {
    const auto suspect = std::ranges::find(watches_, Watch::kSuspect, &Watch::standing);
    if (suspect == watches_.end()) return std::nullopt;
    BeginTest(suspect - watches_.begin(), observation);
  }
  const Watch& watch = watches_[tested_];
  const int i = test_->pulse().input;
  command[i] = test_->Drive(command[i], observation.applied[i], watch.reading, InTrouble(watch));
  return std::nullopt;
}

void TwinMonitor::AdvanceBlindTwin(std::span<const double> measured) noexcept {
  const fb_observer& o = estimator_.observer();
  const double *load = &blind_[o.n], *bias = load + o.m;
  fb_copy(xu_.data(), blind_.data(), o.n);
  for (int i = 0; i < o.m; ++i) xu_[o.n + i] = o.pending[i] + load[i];
  fb_twin_advance(o.tables, xu_.data(), blind_.data(), nullptr);
  fb_add_scaled(blind_.data(), 1, disturbed_.data(), o.n);
  const bool adopting = adopting_for_ > 0 && !test_;
  const double kept = std::exchange(first_, false) || adopting ? 0 : retention_;
  for (int i = 0; i < o.n; ++i)
    blind_[i] = kept == 0 ? o.estimate[i] : std::lerp(o.estimate[i], blind_[i], kept);
  for (int i = o.n; i < o.size && adopting; ++i) blind_[i] += (o.estimate[i] - blind_[i]) / 4;
  adopting_for_ -= adopting;

  fb_twin_sense(o.tables, blind_.data(), y_.data(), nullptr);
  // Measured disturbances are inputs to it too.
  for (int j = 0; j < o.p; ++j) {
    const double reading = fb_normalise(o.tables + FB_TWIN_Y_SCALE, j, measured[j]);
    news_[j] = rig_.outputs[j].disturbance ? reading - y_[j] : 0;
  }
  fb_apply(o.tables + FB_TWIN_K, news_.data(), disturbed_.data());
  for (Watch& watch : watches_) {
    const int j = watch.track.output;
    watch.blind = fb_denormalise(o.tables + FB_TWIN_Y_SCALE, j, y_[j] + bias[j]);
    if (watch.standing == Watch::kCleared && adopting_for_ == 0) watch.standing = Watch::kTrusted;
  }
}

// What the observer has that the blind twin lacks, as a share of the input's range.
double TwinMonitor::NewLoad(int input) const noexcept {
  const fb_observer& o = estimator_.observer();
  const double scale = o.tables[FB_TWIN_U_SCALE].at[o.m + input] / rig_.inputs[input].span();
  return std::abs((o.load[input] - blind_[o.n + input]) * scale);
}

void TwinMonitor::Follow(int track, const Observation& observation) noexcept {
  Watch& watch = watches_[track];
  watch.reading = observation.measured[watch.track.output];
  watch.noise.Add(watch.reading);
  watch.smooth += (watch.reading - watch.smooth) / 5;
  watch.speed += (watch.noise.change() - watch.speed) / 2;

  const double limit = watch.blind > watch.reading ? watch.limits.max : watch.limits.min;
  const double room = std::min(watch.track.span(), std::abs(limit - watch.reading));
  bool departed = !(std::abs(watch.blind - watch.reading) < std::max(2 * watch.visible, room / 2));
  bool pinned = false;
  for (const Pulse& pulse : plan_.pulses[track]) {
    departed |= !test_ && adopting_for_ == 0 && NewLoad(pulse.input) > kLargeLoad;
    const Input& input = rig_.inputs[pulse.input];
    const double u = observation.applied[pulse.input];
    // A relay is always at a limit, but not always at the same one.
    pinned |= AtLimit(input, u) && std::abs(u - last_applied_[pulse.input]) < input.span() / 2;
  }
  if (watch.standing == Watch::kDoubtful) departed &= watch.in_danger();
  watch.departed_for = departed ? watch.departed_for + 1 : 0;
  watch.pinned_for = pinned ? watch.pinned_for + 1 : 0;

  if (watch.standing == Watch::kSuspect || watch.standing == Watch::kCleared) return;
  // An input that stays at a limit hides whatever else goes wrong, so that too is tested, ever more
  // rarely.
  const bool saturated = watch.pinned_for > watch.patience;
  if (saturated) watch.patience *= 4;
  const bool suspect = saturated || watch.departed_for >= kConfirmations || watch.noise.frozen();
  if (suspect && !plan_.pulses[track].empty()) watch.standing = Watch::kSuspect;
}

// Pulses the input that bears most of the new load.
void TwinMonitor::BeginTest(int track, const Observation& observation) noexcept {
  Pulse pulse = std::ranges::max(plan_.pulses[track], {}, [&](const Pulse& pulse) {
    return NewLoad(pulse.input) / (pulse.width * pulse.height);
  });
  const Watch& watch = watches_[tested_ = track];
  pulse.width = std::max(pulse.width, 2 * watch.noise.interval());
  const Input& input = rig_.inputs[pulse.input];
  pulse.width = std::max(pulse.width, Actuator(input, rig_.period_s).hold());
  if (!input.levels.empty()) pulse.height = std::max(pulse.height, 1.0 / (input.levels.size() - 1));
  // Against the controller's push, which is what would do harm if the reading were wrong.
  if (watch.blind > watch.reading) pulse.sign = -pulse.sign;
  test_.emplace(input, rig_.period_s, estimator_.observer().delay, pulse);
  rounds_ = {};
  estimator_.Begin(watch.track.output, observation.measured);
}

// An output that heads for its limit needs all that the controller can do, the more so once it is
// halfway there from the task's range. So does one that is moving outside that range on a rig that
// does not come back by itself.
bool TwinMonitor::InTrouble(const Watch& watch) const noexcept {
  const double limit = watch.speed > 0 ? watch.limits.max : watch.limits.min;
  const double edge = watch.speed > 0 ? watch.track.max : watch.track.min;
  const double room = std::abs(limit - watch.reading), speed = std::abs(watch.speed);
  const int rounds = room < std::abs(limit - edge) / 2 ? kRounds : 1;
  const bool adrift =
      retention_ < 1 && (watch.reading < watch.track.min || watch.reading > watch.track.max) &&
      std::abs(watch.reading - watch.smooth) > watch.noise.deviation() + watch.visible / 4;
  return adrift ||
         (speed > watch.noise.deviation() && speed * rounds * test_->round_length() > room);
}

std::optional<Finding> TwinMonitor::EndRound() noexcept {
  Watch& watch = watches_[tested_];
  const double gain = estimator_.gain(), doubt = estimator_.gain_deviation();
  const double least = watch.in_danger() ? kNormal : kWeak;
  const PulseTrain::Result& before = test_->previous();
  // A load that steps with a pulse can spoil one round, but not two alike.
  const bool plausible = std::abs(gain) < kImplausible;
  const bool alike = plausible && std::abs(gain - before.gain) < kAlike + doubt + before.doubt;
  const bool last = test_->round() + 1 == kRounds;
  const bool certain = gain + 2 * doubt < least && before.gain + before.doubt < least;
  const bool likely = std::max(gain, before.gain) < least && doubt < kAlike / 2;
  if (alike && (certain || (last && likely))) {
    return Finding{gain < -kWeak ? Finding::kReversedResponse : Finding::kNoResponse,
                   watch.track.output};
  }
  if (plausible) rounds_.Add(gain, doubt);
  const bool sound = rounds_.gain() > kSound && rounds_.gain() - 2 * rounds_.doubt() > kWeak;
  // Far outside its recording the twin can tell nothing, but a reading that is all noise does,
  // unless the twin too expects so little.
  const double expected = watch.visible * (1 << test_->round());
  const bool flat = test_->delivered() && !(sound && before.gain > kSound && gain > kSound) &&
                    test_->response() <= std::min(5 * watch.noise.deviation(), expected / 2);
  if (flat && before.flat && test_->round() >= 2)
    return Finding{Finding::kNoResponse, watch.track.output};

  const bool passed = !flat && plausible && (sound || gain - 2 * doubt > least);
  if (!passed && !last) {
    test_->NextRound({gain, doubt, flat});
    estimator_.Renew();
    return std::nullopt;
  }
  watch.standing = gain < kNormal && !watch.in_danger() ? Watch::kDoubtful : Watch::kCleared;
  if (watch.standing == Watch::kCleared) adopting_for_ = 10 + 2 * test_->pulse().width;
  estimator_.End();
  test_.reset();
  return std::nullopt;
}

}  // namespace flyball
