#include "control/learning/validation/trial.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "control/rig/actuator.h"
#include "control/rig/random.h"

namespace flyball {
namespace {

// The twin as a rig: engineering units, noise, delay and load.
class StandIn {
 public:
  StandIn(const Rig& rig, const TwinModel& model, const Scenario& scenario)
      : rig_(rig),
        model_(model),
        scenario_(scenario),
        random_(scenario.noise_seed.value_or(0)),
        xu_(model.states() + model.inputs()),
        next_(model.states()),
        y_(model.outputs()),
        noise_(Vector::Zero(model.outputs())),
        sent_(model.inputs(), scenario.references.cols()) {
    xu_ << scenario.x, scenario.u;
    fb_twin_sense(model_.tables(), xu_.data(), y_.data(), nullptr);
  }

  double Output(int i) const { return model_.TrueOutput(i, y_[i]); }

  // Returns an output whose reading would trip the run.
  std::optional<int> Measure(Vector& measured) {
    std::optional<int> tripped;
    for (int i = 0; i < y_.size(); ++i) {
      // A measured disturbance would sum its surprises, and wander off.
      const bool noisy = scenario_.noise_seed && !model_.twin().signature.outputs[i].disturbance;
      if (noisy) noise_[i] = model_.Noise(i) * random_.Normal();
      measured[i] = model_.TrueOutput(i, y_[i] + noise_[i]);
      if (rig_.outputs[i].wraps == 0 && !rig_.outputs[i].contains(measured[i])) tripped = i;
    }
    return tripped;
  }

  void Apply(int k, const Vector& inputs) {
    const int n = model_.states(), p = model_.outputs();
    const double delay = model_.twin().delay() + scenario_.mismatch.delay;
    const int newer = k - static_cast<int>(delay);
    const double lag = delay - std::floor(delay);
    for (int i = 0; i < inputs.size(); ++i) {
      sent_(i, k) = model_.NormalInput(i, inputs[i]) - scenario_.u[i];
      double departure = (newer >= 0 ? (1 - lag) * sent_(i, newer) : 0) +
                         (newer >= 1 ? lag * sent_(i, newer - 1) : 0);
      if (scenario_.load.size() > 0 && k >= scenario_.load_from) {
        departure += scenario_.load[i] * rig_.inputs[i].span() / model_.InputScale(i);
      }
      xu_[n + i] = scenario_.u[i] + scenario_.mismatch.gain * departure;
    }
    fb_twin_advance(model_.tables(), xu_.data(), next_.data(), nullptr);
    for (int i = 0; i < n; ++i) {
      xu_[i] = next_[i] + fb_dot(model_.tables()[FB_TWIN_K].at + i * p, noise_.data(), p);
    }
    fb_twin_sense(model_.tables(), xu_.data(), y_.data(), nullptr);
  }

 private:
  const Rig& rig_;
  const TwinModel& model_;
  const Scenario& scenario_;
  Random random_;
  Vector xu_, next_, y_, noise_;
  Matrix sent_;
};

std::span<double> Span(Eigen::Ref<Vector> values) {
  return {values.data(), values.data() + values.size()};
}

}  // namespace

double Trace::Cost(int from) const {
  return escaped ? std::numeric_limits<double>::infinity() : costs.tail(costs.size() - from).mean();
}

Trace RunTrial(Controller& controller, const Rig& rig, const TwinModel& model,
               const Scenario& scenario) {
  const int m = model.inputs(), p = model.outputs(), t = rig.task.tracks.size();
  const int samples = scenario.references.cols(), window = controller.preview() + 1;
  const auto reference = [&](int j, int k, int ahead) {
    return scenario.references(j, scenario.announced ? std::min(k + ahead, samples - 1) : k);
  };
  Trace trace{Matrix(m, samples), Matrix(p, samples), Matrix(t, samples), Vector::Zero(samples)};
  StandIn stand_in(rig, model, scenario);
  Vector measured(p), applied(m), command(m), references(t * window);
  std::vector<Actuator> actuators;
  for (int i = 0; i < m; ++i) {
    actuators.emplace_back(rig.inputs[i], rig.period_s);
    actuators[i].Force(applied[i] = actuators[i].Round(model.TrueInput(i, scenario.u[i])));
  }
  controller.Reset();
  stand_in.Measure(measured);
  int k = 0;
  for (; k < samples && !trace.escaped; ++k) {
    for (int ahead = 0; ahead < window; ++ahead) {
      for (int j = 0; j < t; ++j) references[ahead * t + j] = reference(j, k, ahead);
    }
    const Observation seen = {Span(measured), Span(applied), Span(references)};
    controller.Step(seen, Span(command));
    if (scenario.watch) scenario.watch(k, seen, command);
    for (int i = 0; i < m; ++i) {
      const Input& input = rig.inputs[i];
      const double u = actuators[i].Round(actuators[i].Drive(command[i]));
      trace.costs[k] += input.ideal_weight * std::pow((u - input.ideal) / input.span(), 2);
      trace.costs[k] += rig.task.move_weight * std::pow((u - applied[i]) / input.span(), 2);
      trace.inputs(i, k) = (u - input.min) / input.span();
      applied[i] = u;
    }
    stand_in.Apply(k, applied);
    trace.escaped = stand_in.Measure(measured);
    for (int i = 0; i < p; ++i) trace.outputs(i, k) = stand_in.Output(i);
    for (int j = 0; j < t; ++j) {
      const Track& track = rig.task.tracks[j];
      trace.errors(j, k) = (trace.outputs(track.output, k) - reference(j, k, 1)) / track.span();
      trace.costs[k] += track.weight * std::pow(trace.errors(j, k), 2);
    }
  }
  for (Matrix* part : {&trace.inputs, &trace.outputs, &trace.errors}) {
    part->conservativeResize(Eigen::NoChange, k);
  }
  trace.costs.conservativeResize(k);
  return trace;
}

}  // namespace flyball
