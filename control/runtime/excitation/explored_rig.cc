#include "control/runtime/excitation/explored_rig.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "control/rig/actuator.h"
#include "control/runtime/kernels/signals.h"
#include "control/runtime/signal_layer.h"

namespace flyball {

ExploredRig::ExploredRig(const Rig& whole)
    : rig_{.period_s = whole.period_s, .inputs = whole.inputs} {
  constexpr double kFreeTurns = 1.5;  // To each side.
  const std::vector<Track>& tracks = whole.task.tracks;
  for (int j = 0; j < whole.outputs.size(); ++j) {
    Output output = whole.outputs[j];
    const auto track = std::ranges::find(tracks, j, &Track::output);
    const bool free_angle = output.wraps > 0 && !tracks.empty() && track == tracks.end();
    if (output.disturbance || free_angle) continue;
    if (output.wraps > 0) {
      const double centre = AngleCentre(output, j, tracks);
      output.min = centre - kFreeTurns * output.wraps;
      output.max = centre + kFreeTurns * output.wraps;
    }
    if (track != tracks.end()) rig_.task.tracks.emplace_back(*track).output = sources_.size();
    wait_ = std::max(wait_, output.every_s / rig_.period_s - 1);
    sources_.push_back(j);
    rig_.outputs.push_back(std::move(output));
  }
  int hold = 1;
  for (const Input& input : rig_.inputs)
    hold = std::max(hold, Actuator(input, rig_.period_s).hold());
  wait_ += hold - 1;
  readings_.resize(sources_.size());
  Reset();
}

void ExploredRig::Reset() noexcept {
  for (int j = 0; j < readings_.size(); ++j) {
    readings_[j] = std::midpoint(rig_.outputs[j].min, rig_.outputs[j].max);
  }
}

std::span<const double> ExploredRig::Read(std::span<const double> measured) noexcept {
  for (int j = 0; j < readings_.size(); ++j) {
    const double y = measured[sources_[j]];
    if (std::isfinite(y)) readings_[j] = fb_unwrap(y, readings_[j], rig_.outputs[j].wraps);
  }
  return readings_;
}

}  // namespace flyball
