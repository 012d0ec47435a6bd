#include "control/runtime/excitation/explorer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace flyball {
namespace {

constexpr double kStride = 0.12;     // How far a level may lie beyond those tried.
constexpr double kClearance = 0.06;  // Between a band and a limit.
constexpr double kDither = 0.15;
constexpr double kUsualBudget = 3000;
constexpr double kApproachShare = 0.1;  // Of the recording.
constexpr double kLongestApproach = 300;
constexpr double kLeastClearance = 0.02;  // Where the user's ranges lead that near a limit.

double Fraction(const Signal& signal, double value) { return (value - signal.min) / signal.span(); }

}  // namespace

Explorer::Explorer(const Rig& rig, const ExcitationOptions& options)
    : rig_(rig),
      options_(options),
      budget_(options.duration_s ? *options.duration_s / rig.period_s : 4 * kUsualBudget),
      random_(options.seed),
      model_(rig.inputs.size(), rig.outputs.size()),
      sensors_(rig.outputs.size()),
      u_(rig.inputs.size()),
      y_(rig.outputs.size()),
      gains_(u_.size() * y_.size()),
      origin_(u_) {
  actuators_.reserve(u_.size());
}

void Explorer::Reset() noexcept { now_ = beginnings_ = 0; }

bool Explorer::has_levels() const noexcept {
  return options_.kind == ExcitationKind::kAuto || options_.kind == ExcitationKind::kSteps;
}

Explorer::Range Explorer::BoundsOf(int input, double start) const noexcept {
  Range bounds = {0, 1};
  for (const ExcitationRange& range : options_.ranges) {
    const Input& signal = rig_.inputs[input];
    if (range.input == input) bounds = {Fraction(signal, range.min), Fraction(signal, range.max)};
  }
  if (!has_levels() || options_.amplitude >= bounds.width()) return bounds;
  const double low =
      std::clamp(start - options_.amplitude / 2, bounds.low, bounds.high - options_.amplitude);
  return {low, low + options_.amplitude};
}

Explorer::Range Explorer::BandOf(int output) const noexcept {
  const Output& signal = rig_.outputs[output];
  const std::vector<Track>& tracks = rig_.task.tracks;
  const double y = y_[output];
  Range band = {std::min(y, 0.15), std::max(y, 0.85)};
  if (tracks.empty()) band = {std::clamp(y, 0.1, 0.35), std::clamp(y, 0.65, 0.9)};
  for (const Track& track : tracks) {
    if (track.output != output) continue;
    band = {Fraction(signal, track.min - 0.05 * track.span()),
            Fraction(signal, track.max + 0.05 * track.span())};
  }
  return {std::clamp(band.low, kClearance, 1 - 2 * kClearance),
          std::clamp(band.high, 2 * kClearance, 1 - kClearance)};
}

void Explorer::Begin() noexcept {
  random_ = Random(options_.seed + beginnings_);
  if (beginnings_ == 0) origin_ = u_;
  growth_ = beginnings_++ == 0 ? 0 : growth_ / 2;
  model_.Reset();
  actuators_.clear();
  for (int i = 0; i < u_.size(); ++i) {
    const double u = std::clamp(u_[i], 0.0, 1.0);
    actuators_.push_back({.waveform = Waveform(options_.kind, options_.seed, i),
                          .start = u,
                          .bounds = BoundsOf(i, origin_[i]),
                          .lasting = u,
                          .tried = {u, u},
                          .level = u,
                          .eased = u});
  }
  if (beginnings_ == 1) {
    led_ = std::ranges::any_of(actuators_, [](const Actuator& actuator) {
      return actuator.start < actuator.bounds.low || actuator.start > actuator.bounds.high;
    });
    approach_ = led_ ? 0 : 1;
  }
  for (int j = 0; j < y_.size(); ++j) {
    sensors_[j] = {.asked = BandOf(j),
                   .band = BandOf(j),
                   .start = y_[j],
                   .seen = {y_[j], y_[j]},
                   .place = random_.Uniform(),
                   .smooth = y_[j]};
  }
  level_start_ = retreat_end_ = attempts_ = stranded_for_ = 0;
  level_end_ = kListening;
  worst_excursion_ = ringing_ = 0;
  boldness_ = 0.7;
  opening_ = resting_ = true;
}

void Explorer::Step(const Observation& observation, std::span<double> command) noexcept {
  for (int i = 0; i < u_.size(); ++i) u_[i] = Fraction(rig_.inputs[i], observation.applied[i]);
  for (int j = 0; j < y_.size(); ++j) y_[j] = Fraction(rig_.outputs[j], observation.measured[j]);
  if (now_ > 0 && approach_ == 1 && (Stranded() || DriftHasEnded())) now_ = 0;
  if (now_++ == 0) Begin();
  model_.Update(u_, y_);
  MeasureTimeScale();
  FitBandsToRanges();
  if (HeadsForLimit()) {
    Retreat();
  } else if (approach_ < 1) {
    Approach();
  } else if (now_ >= level_end_ || LeadsOutOfBand()) {
    NextLevel();
  }
  Drive(command);
}

// The user's ranges may put an output's band out of reach. It then has no targets, and may go
// wherever they lead inside its limits.
void Explorer::FitBandsToRanges() noexcept {
  const std::vector<Track>& tracks = rig_.task.tracks;
  for (int j = 0; j < y_.size(); ++j) {
    Sensor& sensor = sensors_[j];
    sensor.band = sensor.asked;
    sensor.steered = tracks.empty() || std::ranges::count(tracks, j, &Track::output);
    if (options_.ranges.empty()) continue;
    const double settling = 4 * model_.lag(j);
    Range reach = {model_.Drift(j, settling), model_.Drift(j, settling)};
    for (int i = 0; i < u_.size(); ++i) {
      const double gain = model_.Gain(j, i, settling);
      const Range& bounds = actuators_[i].bounds;
      reach.low += std::min(gain * bounds.low, gain * bounds.high);
      reach.high += std::max(gain * bounds.low, gain * bounds.high);
    }
    if (approach_ == 1 && (model_.trusted(j) ? reach.Meets(sensor.band) : !led_)) continue;
    sensor.steered = false;
    sensor.band = sensor.band.With(0.15).With(0.85);
    for (const double end : {reach.low, reach.high}) {
      if (!model_.trusted(j) || end <= 0 || end >= 1) continue;
      sensor.band = sensor.band.With(std::clamp(end, kLeastClearance, 1 - kLeastClearance));
    }
  }
}

// Leads the inputs smoothly to the nearest ends of their ranges, and waits for as long as that is
// expected to take an output near a limit.
void Explorer::Approach() noexcept {
  if (now_ < retreat_end_) return;
  for (int j = 0; j < y_.size(); ++j) {
    const auto [low, high] = HomeOf(sensors_[j]);
    const double later = Forecast(j, std::min(time_scale_, kApproachShare * budget_));
    if (model_.trusted(j) && (later < low / 2 || later > (1 + high) / 2)) return;
  }
  const auto gap = [this](int i) {
    return std::clamp(origin_[i], actuators_[i].bounds.low, actuators_[i].bounds.high) - origin_[i];
  };
  double length = std::min(kApproachShare * budget_, kLongestApproach) * 0.7 / boldness_;
  for (int i = 0; i < u_.size(); ++i) {
    const Input& input = rig_.inputs[i];
    const double step = input.max_rate.value_or(INFINITY) * rig_.period_s / input.span();
    length = std::max(length, std::abs(gap(i)) / step);
  }
  approach_ = std::min(1.0, approach_ + 1 / length);
  for (int i = 0; i < u_.size(); ++i) {
    Actuator& actuator = actuators_[i];
    const double level = origin_[i] + gap(i) * approach_ * approach_ * (3 - 2 * approach_);
    actuator.start = actuator.lasting = actuator.eased = actuator.level = level;
    actuator.tried = {level, level};
    actuator.swing = 0;
  }
  opening_ = false;
  level_end_ = now_;
}

void Explorer::Drive(std::span<double> command) noexcept {
  const bool retreating = now_ < retreat_end_;
  const double caution = std::min(time_scale_, budget_ / 100) * std::max(0.0, 0.7 / boldness_ - 1);
  const double easing = ringing_ + (retreating ? 0 : caution);
  const double proof = delay_ + std::min(time_scale_ / 3, budget_ / 100);
  const Tempo tempo = WaveformTempo();
  for (int i = 0; i < u_.size(); ++i) {
    Actuator& actuator = actuators_[i];
    actuator.eased += (actuator.level - actuator.eased) / (1 + easing);
    actuator.lasting += (actuator.eased - actuator.lasting) / (1 + proof);
    actuator.tried = {std::min(actuator.tried.low, actuator.lasting),
                      std::max(actuator.tried.high, actuator.lasting)};
    const double wave = actuator.waveform.Next(tempo) * (retreating ? 0 : actuator.swing);
    command[i] = std::clamp(actuator.eased + wave, std::min(actuator.bounds.low, actuator.eased),
                            std::max(actuator.bounds.high, actuator.eased));
  }
  for (int j = 0; j < y_.size(); ++j) CatchSwing(j, command);
  for (int i = 0; i < u_.size(); ++i) {
    const Input& input = rig_.inputs[i];
    command[i] = std::clamp(input.min + input.span() * command[i], input.min, input.max);
  }
}

bool Explorer::Stirred(int output) const noexcept {
  const Sensor& sensor = sensors_[output];
  return model_.trusted(output) ||
         (sensor.seen.width() > 0.1 * sensor.band.width() && sensor.seen.Meets(sensor.band));
}

// The time scale is that of the slowest output that has responded. Until one has, it is guessed
// from how long that is taking.
void Explorer::MeasureTimeScale() noexcept {
  double slowest = 0;
  bool puzzling = false;  // An output moves a lot, for no known reason.
  delay_ = 0;
  for (int j = 0; j < y_.size(); ++j) {
    if (!model_.trusted(j)) {
      puzzling = puzzling || sensors_[j].seen.width() > 0.3 * sensors_[j].band.width();
      continue;
    }
    if (sensors_[j].steered) slowest = std::max(slowest, model_.lag(j) + model_.delay(j));
    delay_ = std::max<double>(delay_, model_.delay(j));
  }
  growth_ += puzzling ? 0.5 : slowest > 0 ? 2 : 1;
  time_scale_ = slowest > 0 ? slowest : now_ / 6.0;
}

double Explorer::Reach() const noexcept {
  return kFirstReach + std::pow(growth_ / std::clamp(budget_ / 4, 180.0, 700.0), 2);
}

Tempo Explorer::WaveformTempo() const noexcept {
  const double scale = std::min(time_scale_, budget_ / 20), period = rig_.period_s;
  if (has_levels()) {
    const double hold = std::max(1.0, scale / 40);
    return {hold, 4 * hold};
  }
  if (options_.kind == ExcitationKind::kPrbs) {
    const double hold = options_.hold_s ? *options_.hold_s / period : std::max(1.0, scale / 4);
    return {hold, 8 * hold};
  }
  double hold = options_.max_hz ? 0.5 / (*options_.max_hz * period) : std::max(2.0, scale / 10);
  const double longest = options_.min_hz ? 0.5 / (*options_.min_hz * period) : 20 * hold;
  hold = std::min(hold, longest);
  return {hold, longest, std::clamp(budget_ / 3, 1.0, 20 * longest)};
}

double Explorer::Forecast(int output, double samples) const noexcept {
  double y = model_.Drift(output, samples);
  for (int i = 0; i < u_.size(); ++i) y += model_.Gain(output, i, samples) * actuators_[i].level;
  return y;
}

// After each pulse of the opening, the inputs go back to where they started for a while.
bool Explorer::RestInOpening() noexcept {
  if (!opening_) return false;
  if (resting_) {
    bool understood = false;
    for (int j = 0; j < y_.size(); ++j) {
      understood = understood || sensors_[j].seen.width() >
                                     (model_.trusted(j) ? 0.08 : 0.3) * sensors_[j].band.width();
    }
    opening_ = !understood && now_ < budget_ / 4 && options_.ranges.empty();
    return resting_ = false;
  }
  for (Actuator& actuator : actuators_) actuator.level = actuator.start;
  level_start_ = now_;
  level_end_ = now_ + std::max<long>(4, now_ / 4);
  return resting_ = true;
}

void Explorer::NextLevel() noexcept {
  if (now_ >= level_end_) {
    boldness_ = std::clamp(boldness_ * (worst_excursion_ > 0.3 ? 0.8 : 1.08), 0.05, 1.0);
    worst_excursion_ = 0;
  }
  if (RestInOpening()) return;
  const double longest = std::max(kShortestLevel, std::min(budget_ / 18, now_ / 2.0));
  double length = std::min(4 * time_scale_, longest) * std::pow(4, -random_.Uniform());
  length = std::max(length, kShortestLevel * random_.Uniform(1, 2));
  const bool fixed = options_.hold_s && has_levels();
  if (fixed) length = *options_.hold_s / rig_.period_s;

  SizeSwings();
  if (!has_levels() && !opening_ && Centred(length)) {
    level_end_ = now_ + std::lround(length);
    return;
  }
  ChooseTargets();
  // While the inputs are held back, short levels let them get on.
  if (Aim(length) && !fixed) length = std::min(length, std::max(kShortestLevel, now_ / 8.0));
  if (opening_) length = std::max(kShortestLevel, now_ / 4.0);
  level_start_ = now_;
  level_end_ = now_ + std::lround(fixed ? length : std::max(length, 1.5 * ringing_));
}

// Whether a waveform can keep its centre, and so its shape.
bool Explorer::Centred(double samples) const noexcept {
  for (int i = 0; i < u_.size(); ++i) {
    const Range allowed = Allowed(i, samples);
    if (actuators_[i].level < allowed.low || actuators_[i].level > allowed.high) return false;
  }
  for (int j = 0; j < y_.size(); ++j) {
    const Range& band = sensors_[j].band;
    const double off =
        std::abs(Forecast(j, std::min(2 * time_scale_, budget_ / 10)) - band.middle());
    if (!Stirred(j) || off > (sensors_[j].steered ? 0.15 : 0.5) * band.width()) return false;
  }
  return true;
}

void Explorer::ChooseTargets() noexcept {
  const bool missed = std::ranges::any_of(sensors_, [](const Sensor& sensor) {
    return sensor.steered && std::abs(sensor.smooth - sensor.target) > 0.12 * sensor.band.width();
  });
  bool stirred = false;
  for (int j = 0; j < y_.size(); ++j) stirred = stirred || Stirred(j);
  for (Actuator& actuator : actuators_) {
    actuator.whim =
        has_levels() ? random_.Uniform(actuator.bounds.low, actuator.bounds.high) : actuator.level;
    // Until something responds, push hard, and mostly to the side that has more room.
    if (!stirred && opening_) actuator.whim = random_.Uniform() > actuator.start;
  }
  if (missed && attempts_ > 0 && attempts_++ < 3) return;
  attempts_ = 1;
  for (int j = 0; j < y_.size(); ++j) {
    Sensor& sensor = sensors_[j];
    sensor.target = sensor.band.middle();
    if (!has_levels()) continue;
    // Irrational strides fill the band evenly, and the cosine favours its ends.
    sensor.place += (j + 1) * std::numbers::phi + random_.Uniform(-0.1, 0.1);
    const double side = std::cos(std::numbers::pi * std::fmod(sensor.place, 1));
    sensor.target += side * sensor.band.width() / 2 * std::min(1.0, 0.5 + boldness_);
  }
}

Explorer::Range Explorer::Allowed(int input, double samples) const noexcept {
  const Actuator& actuator = actuators_[input];
  const double reach = Reach();
  Range allowed = {std::max({0.0, actuator.start - reach, actuator.tried.low - kStride}),
                   std::min({1.0, actuator.start + reach, actuator.tried.high + kStride})};
  // A waveform keeps its shape by staying clear of the bounds.
  const double clear = has_levels() ? 0 : std::min(actuator.swing, actuator.bounds.width() / 2);
  allowed = {std::clamp(actuator.bounds.low + clear, allowed.low, allowed.high),
             std::clamp(actuator.bounds.high - clear, allowed.low, allowed.high)};
  allowed.high = std::max(allowed.low, allowed.high);
  if (const std::optional<double>& rate = rig_.inputs[input].max_rate) {
    // What takes long to wind up takes as long to undo.
    const double slew = *rate * rig_.period_s / rig_.inputs[input].span() * samples / 2;
    allowed = {std::clamp(u_[input] - slew, allowed.low, allowed.high),
               std::clamp(u_[input] + slew, allowed.low, allowed.high)};
  }
  return allowed;
}

// Coordinate descent on the misses of the targets, the far heavier overstepping of the bands, and
// the slight pull of the whims.
bool Explorer::Aim(double samples) noexcept {
  const int m = u_.size(), p = y_.size();
  // A short level must not make up for it by pushing harder than the model can be trusted with.
  samples = std::max(samples, std::min(time_scale_ / 2, budget_ / 25) + 2 * delay_);
  for (int j = 0; j < p; ++j) {
    sensors_[j].forecast = Forecast(j, samples);
    for (int i = 0; i < m; ++i) gains_[i * p + j] = Stirred(j) ? model_.Gain(j, i, samples) : 0;
  }
  bool held_in = false;
  for (int sweep = 0; sweep < 30; ++sweep) {
    held_in = false;
    for (int i = 0; i < m; ++i) {
      Actuator& actuator = actuators_[i];
      double curvature = 0.01, pull = curvature * (actuator.whim - actuator.level);
      for (int j = 0; j < p; ++j) {
        const Sensor& sensor = sensors_[j];
        const double gain = gains_[i * p + j], scale = std::pow(sensor.band.width(), -2);
        const double inside = std::clamp(sensor.forecast, sensor.band.low, sensor.band.high);
        const double to_target = sensor.steered ? scale : 0;
        const double to_band = inside == sensor.forecast ? 0 : 20 * scale;
        pull += gain * (to_target * (sensor.target - sensor.forecast) +
                        to_band * (inside - sensor.forecast));
        curvature += gain * gain * (to_target + to_band);
      }
      // The shrinking step ends the hopping across a band's edge.
      const double wanted = actuator.level + pull / curvature * std::min(1.0, 6.0 / (1 + sweep));
      const Range allowed = Allowed(i, samples);
      const double level = std::clamp(wanted, allowed.low, allowed.high);
      held_in = held_in ||
                (level != wanted && level > actuator.bounds.low && level < actuator.bounds.high);
      for (int j = 0; j < p; ++j)
        sensors_[j].forecast += gains_[i * p + j] * (level - actuator.level);
      actuator.level = level;
    }
  }
  ringing_ = EasingAgainstRinging();
  return held_in;
}

// As large as the outputs have room for, and at most half as large again as before.
void Explorer::SizeSwings() noexcept {
  const double push = WaveformTempo().longest;
  for (int i = 0; i < u_.size(); ++i) {
    Actuator& actuator = actuators_[i];
    double swing = has_levels() ? kDither * actuator.bounds.width()
                                : std::min(actuator.bounds.width(), options_.amplitude) / 2;
    for (int j = 0; j < y_.size(); ++j) {
      const Range& band = sensors_[j].band;
      const double room =
          has_levels() ? std::min(0.2 * band.width(), 0.5 * std::min(band.low, 1 - band.high))
                       : (options_.kind == ExcitationKind::kMultisine ? 0.8 : 0.45) * band.width();
      if (Stirred(j))
        swing = std::min(swing, room / (model_.Swing(j, i, push) * std::sqrt(u_.size()) + 1e-9));
    }
    actuator.swing =
        std::min({swing * boldness_, Reach() / 2, 1.5 * actuator.swing + kFirstReach / 2});
  }
}

}  // namespace flyball
