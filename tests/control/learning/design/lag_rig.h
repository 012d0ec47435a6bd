// A rig that is exactly its twin, x⁺ = ax + bu and y = x, so that answers have closed forms.
#pragma once

#include "control/rig/rig.h"
#include "control/runtime/twin.h"

namespace flyball {

inline Rig LagRig(double input_limit = 10) {
  Rig rig{.name = "lag", .period_s = 0.1, .inputs = {{}}, .outputs = {{}}};
  static_cast<Signal&>(rig.inputs[0]) = {.name = "u", .min = -input_limit, .max = input_limit};
  static_cast<Signal&>(rig.outputs[0]) = {.name = "y", .min = -20, .max = 20};
  rig.task.tracks = {{.output = 0, .min = -1, .max = 1}};
  return rig;
}

inline Twin LagTwin(const Rig& rig, double a, double b, double delay = 0) {
  return {SignatureOf(rig),
          {{"twin_u_scale", 2, 1, {0, 1}},
           {"twin_y_scale", 2, 1, {0, 1}},
           {"twin_delay", 1, 1, {delay}},
           {"twin_F", 1, 3, {a, b, 0}},
           {"twin_W1", 1, 0, {}},
           {"twin_W2", 0, 3, {}},
           {"twin_C", 1, 2, {1, 0}},
           {"twin_V1", 1, 0, {}},
           {"twin_V2", 0, 2, {}},
           {"twin_K", 1, 1, {a > 1 ? a - 1 / a : 0}},
           {"twin_noise", 1, 1, {1e-5}},
           {"twin_D", 1, 1, {0}},
           {"twin_clip", 2, 1, {-1e9, 1e9}}}};
}

}  // namespace flyball
