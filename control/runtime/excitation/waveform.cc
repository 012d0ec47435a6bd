#include "control/runtime/excitation/waveform.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace flyball {
namespace {

// Advances a sine whose frequency lies at `place` in the band, from 0 (slowest) to 1.
double AdvanceSine(double& phase, const Tempo& tempo, double place) {
  phase = std::fmod(phase + std::pow(tempo.longest / tempo.hold, place) / (2 * tempo.longest), 1);
  return std::sin(2 * std::numbers::pi * phase);
}

}  // namespace

Waveform::Waveform(ExcitationKind kind, std::uint64_t seed, int index) noexcept
    : kind_(kind),
      random_(seed, index + 1),
      shift_register_(1 + random_.Below(0x7FFF)),
      place_(std::fmod(index * std::numbers::phi, 1)) {
  for (double& phase : phases_) phase = random_.Uniform();
}

double Waveform::Next(const Tempo& tempo) noexcept {
  if (kind_ == ExcitationKind::kMultisine) return Multisine(tempo);
  if (kind_ == ExcitationKind::kChirp) return Chirp(tempo);
  if (kind_ == ExcitationKind::kSteps || --left_ > 0) return value_;
  left_ = std::round(tempo.hold);
  if (kind_ == ExcitationKind::kPrbs) {
    // x¹⁵ + x¹⁴ + 1, whose sequence has the greatest length.
    const std::uint32_t bit = ((shift_register_ >> 14) ^ (shift_register_ >> 13)) & 1;
    shift_register_ = (shift_register_ << 1 | bit) & 0x7FFF;
    return value_ = bit ? 1 : -1;
  }
  left_ *= 1 + random_.Below(5);
  return value_ = random_.Uniform(-1, 1);
}

double Waveform::Multisine(const Tempo& tempo) noexcept {
  double sum = 0;
  for (int i = 0; i < phases_.size(); ++i) {
    sum += AdvanceSine(phases_[i], tempo, (i + place_) / phases_.size());
  }
  return std::clamp(sum / 6, -1.0, 1.0);  // Three standard deviations.
}

double Waveform::Chirp(const Tempo& tempo) noexcept {
  // Downwards, so that the quick part passes while the amplitude is still growing.
  place_ = std::fmod(place_ + 1 / tempo.sweep, 1);
  return AdvanceSine(phases_[0], tempo, 1 - place_);
}

}  // namespace flyball
