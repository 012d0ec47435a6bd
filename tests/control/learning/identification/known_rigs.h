// Small rigs with known equations, and their recordings.
#pragma once

#include <string>
#include <vector>

#include "control/rig/random.h"
#include "control/rig/recording.h"
#include "control/rig/rig.h"

namespace flyball {

using Values = std::vector<double>;

inline Rig MakeRig(int inputs = 1, int outputs = 1) {
  Rig rig{.name = "rig", .period_s = 0.5};
  for (int i = 1; i <= inputs; ++i) rig.inputs.push_back({{"u" + std::to_string(i), "V", -9, 9}});
  for (int i = 1; i <= outputs; ++i) rig.outputs.push_back({{"y" + std::to_string(i), "m", -9, 9}});
  return rig;
}

// Random steps with a faster dither.
inline Values Steps(int count, int seed) {
  Random random(seed);
  Values u;
  double level = 0, dither = 0;
  for (int k = 0; k < count; ++k) {
    if (k % 29 == 0) level = random.Uniform(-1, 1);
    if (k % 3 == 0) dither = random.Uniform(-0.3, 0.3);
    u.push_back(level + dither);
  }
  return u;
}

// Two lags, with poles at 0.9 and 0.7 and a gain of one, from rest. `curve` bends the input.
inline Values TwoLags(const Values& u, int delay = 0, double curve = 0) {
  Values y;
  double first = 0, second = 0;
  for (int k = 0; k < u.size(); ++k) {
    y.push_back(second);
    const double drive = k < delay ? 0 : u[k - delay];
    first = 0.9 * first + 0.1 * (drive + curve * drive * drive);
    second = 0.7 * second + 0.3 * first;
  }
  return y;
}

inline Values Noisy(Values y, double deviation, int seed = 99) {
  Random random(seed);
  for (double& value : y) value += deviation * random.Normal();
  return y;
}

inline Values RandomWalk(int count, double step, int seed = 98) {
  Values y = Noisy(Values(count), step, seed);
  for (int k = 1; k < count; ++k) y[k] += y[k - 1];
  return y;
}

inline Recording Record(std::vector<Values> inputs, std::vector<Values> outputs,
                        double period = 0.5) {
  Recording recording{{}, std::move(inputs), std::move(outputs)};
  for (int k = 0; k < recording.inputs[0].size(); ++k) recording.time.push_back(k * period);
  return recording;
}

// y⁺ = 1.1y + 0.2u, held by noisy feedback.
inline Recording RecordUnstable(int count) {
  const Values setpoint = Steps(count, 3), noise = Noisy(Values(count), 0.02);
  Values u, y;
  double x = 0;
  for (int k = 0; k < count; ++k) {
    y.push_back(x + noise[k]);
    u.push_back(setpoint[k] - 2 * y.back());
    x = 1.1 * x + 0.2 * u.back();
  }
  return Record({u}, {y});
}

}  // namespace flyball
