#pragma once

namespace flyball {

// How far the rig may differ from its twin without upsetting an accepted policy.
struct Margins {
  double gain = 1.3;  // A factor, up and down.
  double delay = 1;   // In samples. Any link can add one.
};

}  // namespace flyball
