#pragma once

#include <array>
#include <cstdint>

#include "control/rig/random.h"
#include "control/runtime/excitation/excitation.h"

namespace flyball {

// How fast a waveform goes. It may change as the rig's time scale comes to light.
struct Tempo {
  double hold = 1;     // The shortest time between reversals.
  double longest = 1;  // The longest that matters.
  double sweep = 1;    // The length of a chirp.
};

// The fast part of one input's excitation, between −1 and 1. Times are in samples.
class Waveform {
 public:
  // Waveforms of different `index` are uncorrelated.
  Waveform(ExcitationKind kind, std::uint64_t seed, int index) noexcept;

  double Next(const Tempo& tempo) noexcept;

 private:
  double Multisine(const Tempo& tempo) noexcept;
  double Chirp(const Tempo& tempo) noexcept;

  ExcitationKind kind_;
  Random random_;
  double value_ = 0;
  double left_ = 0;  // Until the value changes.
  std::uint32_t shift_register_;
  std::array<double, 8> phases_;  // In turns.
  double place_;                  // Among the tones, or in the sweep, from 0 to 1.
};

}  // namespace flyball
