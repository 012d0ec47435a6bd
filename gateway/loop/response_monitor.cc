#include "gateway/loop/response_monitor.h"

#include <algorithm>
#include <cmath>

namespace flyball {
namespace {

constexpr int kSettlingSteps = 200;
constexpr int kConfirmations = 12;  // Samples; more than a turning point stays flat for.

}  // namespace

ResponseMonitor::ResponseMonitor(const Rig& rig, const Twin& twin, std::span<const Track> tracks)
    : inputs_(rig.inputs),
      twin_(twin),
      tables_(ViewTables(twin_.tables)),
      state_(twin.states()),
      correction_(twin.states()),
      history_((twin.delay() + 1) * inputs_.size()),
      xu_(twin.states() + inputs_.size()),
      u_(inputs_.size()),
      y_(rig.outputs.size()) {
  for (const Input& input : inputs_) safe_.push_back(*input.safe);
  resting_ = state_;
  const int p = y_.size();
  for (int t = 0; t < tracks.size(); ++t) {
    const int j = tracks[t].output;
    const double noise = std::sqrt(std::abs(tables_[FB_TWIN_NOISE].at[j * p + j])) *
                         std::abs(tables_[FB_TWIN_Y_SCALE].at[p + j]);
    const double flat = 4 * noise + 0.005 * tracks[t].span();
    Watch watch = {.track = t,
                   .range = tracks[t],
                   .significant = std::max(0.2 * tracks[t].span(), 8 * flat),
                   .held = u_};
    watch.states.fill(state_);
    watches_.push_back(watch);  // For a reading that is frozen,
    watch.flat = flat;
    watches_.push_back(watch);  // and for one that is only noise.
  }
}

std::optional<int> ResponseMonitor::Step(const Observation& observation) noexcept {
  if (samples_ == 0) Settle(observation);
  std::ranges::copy(observation.applied, Delayed().begin());
  ++samples_;
  Filter(observation.measured);
  Advance(resting_, safe_);

  bool pinned = false;
  for (int i = 0; i < inputs_.size(); ++i) pinned = pinned || Pinned(i, observation.applied[i]);
  pinned_for_ = pinned ? pinned_for_ + 1 : 0;
  std::optional<int> silent;
  for (Watch& watch : watches_) {
    Follow(watch, observation);
    const bool suspect = pinned_for_ > twin_.delay() && Suspect(watch, observation);
    watch.suspect_for = suspect ? watch.suspect_for + 1 : 0;
    // Waiting as long again allows for a twin that is too quick.
    const int patience =
        std::max(kConfirmations + twin_.delay() / 2, std::min(watch.age, pinned_for_) / 2);
    if (watch.suspect_for > patience) silent = watch.range.output;
  }
  return silent;
}

// The oldest entry of the history, which is the next to be overwritten.
std::span<double> ResponseMonitor::Delayed() noexcept {
  return std::span(history_).subspan(samples_ % (twin_.delay() + 1) * u_.size(), u_.size());
}

// Takes the rig to have been as it is now for a while.
void ResponseMonitor::Settle(const Observation& observation) noexcept {
  for (int i = 0; i < history_.size(); ++i) history_[i] = observation.applied[i % u_.size()];
  for (int k = 0; k < kSettlingSteps; ++k) {
    Filter(observation.measured);
    Advance(resting_, safe_);
  }
}

void ResponseMonitor::Filter(std::span<const double> measured) noexcept {
  Advance(state_, Delayed());
  fb_add_scaled(state_.data(), 1, correction_.data(), state_.size());
  if (!std::isfinite(fb_dot(state_.data(), state_.data(), state_.size())))
    std::ranges::fill(state_, 0.0);
  fb_twin_sense(tables_.data(), state_.data(), y_.data(), nullptr);
  for (int j = 0; j < y_.size(); ++j)
    y_[j] = fb_normalise(&tables_[FB_TWIN_Y_SCALE], j, measured[j]) - y_[j];
  fb_apply(&tables_[FB_TWIN_K], y_.data(), correction_.data());
}

void ResponseMonitor::Follow(Watch& watch, const Observation& observation) noexcept {
  const double reading = observation.measured[watch.range.output];
  if (!(std::abs(reading - watch.reading) <= watch.flat)) {
    watch.reading = reading;
    watch.age = 0;
    std::ranges::copy(observation.applied, watch.held.begin());
    watch.states.fill(state_);
    return;
  }
  const bool diverged = ++watch.age > twin_.delay();
  const std::span<const double> actual = Delayed();
  for (int scenario = 0; scenario < kScenarios; ++scenario) {
    for (int i = 0; i < u_.size(); ++i) {
      const bool off = scenario == kPinnedOff && Pinned(i, actual[i]);
      u_[i] = !diverged           ? actual[i]
              : off               ? safe_[i]
              : scenario == kHeld ? watch.held[i]
                                  : actual[i];
    }
    Advance(watch.states[scenario], u_);
  }
}

bool ResponseMonitor::Suspect(const Watch& watch, const Observation& observation) noexcept {
  const double error = observation.reference[watch.track] - watch.reading;
  // A controller that just holds its setpoint at the limit is doing its job.
  if (watch.flat > 0 && std::abs(error) < 2 * watch.flat) return false;
  const double expected = Sense(watch.states[kActual], watch.range.output);
  const auto response = [&](Scenario other) {
    return expected - Sense(watch.states[other], watch.range.output);
  };
  // After a small move, the twin's gain at the limit would be trusted too far.
  bool moved = false;
  for (int i = 0; i < inputs_.size(); ++i) {
    moved = moved || std::abs(observation.applied[i] - watch.held[i]) > 0.15 * inputs_[i].span();
  }
  if (moved && std::abs(response(kHeld)) > watch.significant &&
      (watch.flat == 0 || response(kHeld) * error > 0))
    return true;
  const double towards = std::copysign(1, error), rest = Sense(resting_, watch.range.output);
  // Beyond the task's range the twin has seen nothing, and may expect anything.
  const double rise = towards * (std::clamp(expected, watch.range.min, watch.range.max) - rest);
  return towards * response(kPinnedOff) > watch.significant && rise > watch.significant &&
         towards * (watch.reading - rest) < 0.15 * rise;
}

bool ResponseMonitor::Pinned(int input, double value) const noexcept {
  const Input& limits = inputs_[input];
  const double near = 0.02 * limits.span();
  return (value < limits.min + near || value > limits.max - near) &&
         std::abs(value - *limits.safe) > near;
}

void ResponseMonitor::Advance(std::vector<double>& state, std::span<const double> inputs) noexcept {
  std::ranges::copy(state, xu_.begin());
  for (int i = 0; i < inputs.size(); ++i)
    xu_[state.size() + i] = fb_normalise(&tables_[FB_TWIN_U_SCALE], i, inputs[i]);
  fb_twin_advance(tables_.data(), xu_.data(), state.data(), nullptr);
}

double ResponseMonitor::Sense(const std::vector<double>& state, int output) noexcept {
  fb_twin_sense(tables_.data(), state.data(), y_.data(), nullptr);
  return fb_denormalise(&tables_[FB_TWIN_Y_SCALE], output, y_[output]);
}

}  // namespace flyball
