// The surge tank of Perrusquía and Yu, equation (33), with their reference.
#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <vector>

#include "control/rig/random.h"
#include "control/rig/recording.h"
#include "control/rig/rig.h"
#include "control/runtime/controller.h"

namespace flyball {

inline constexpr double kTankPeriod = 0.01;

inline Rig TankRig(int preview) {
  return {.name = "surge-tank",
          .period_s = kTankPeriod,
          .inputs = {{{.name = "inflow", .min = 0, .max = 15}}},
          .outputs = {{{.name = "level", .min = -0.1, .max = 8}}},
          .task = {.tracks = {{.output = 0, .min = 0.2, .max = 3.5}}, .preview = preview}};
}

inline double PaperReference(double t) {
  return 1.8 + std::sin(0.5 * t) + 0.15 * std::cos(0.3 * t) + 0.5 * std::sin(0.75 * t);
}

struct Tank {
  double noise = 0;  // Of the sensor, in metres.
  int delay = 0;
  double outlet = 1;
  double level = 1.95;
  double inflow = 6.2;
  Random random{1};
  std::deque<double> sent;
  int sample = 0;

  double Measure() { return level + noise * random.Normal(); }

  void Apply(double command) {
    sent.push_back(inflow = command);
    const double flow = sent.front() - outlet * std::sqrt(19.62 * level);
    if (sent.size() > delay) sent.pop_front();
    level = std::max(0.0, level + kTankPeriod * flow / std::sqrt(level + 3));
    ++sample;
  }

  // A minute of random steps, with a faster dither.
  Recording Record() {
    Recording log{.inputs = {{}}, .outputs = {{}}};
    double step = 0, dither = 0;
    for (int k = 0; k < 6000; ++k) {
      if (k % 250 == 0) step = random.Uniform(2, 9);
      if (k % 10 == 0) dither = random.Uniform(-2, 2);
      log.time.push_back(k * kTankPeriod);
      log.outputs[0].push_back(Measure());
      log.inputs[0].push_back(step + dither);
      Apply(step + dither);
    }
    return log;
  }

  // Returns the mean absolute error, in millimetres.
  double Follow(Controller& controller, double seconds,
                const std::function<double(double)>& reference = PaperReference) {
    const int samples = std::lround(seconds / kTankPeriod);
    std::vector<double> coming(controller.preview() + 1);
    double sum = 0;
    for (int k = 0; k < samples; ++k) {
      for (int j = 0; j < coming.size(); ++j) coming[j] = reference((sample + j) * kTankPeriod);
      const double measured = Measure();
      double command;
      controller.Step({{&measured, 1}, {&inflow, 1}, coming}, {&command, 1});
      Apply(command);
      sum += std::abs(level - reference(sample * kTankPeriod));
    }
    return 1000 * sum / samples;
  }
};

}  // namespace flyball
