#include "control/learning/validation/course.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace flyball {
namespace {

// Shares of an input's span.
constexpr double kLoad = 0.05;
constexpr double kReserve = 0.08;
constexpr double kChatter = 0.25;
// Shares of a track's range, for the error over the last quarter of a hold.
constexpr double kSettled = 0.015;
constexpr double kAcceptable = 0.04;

constexpr int kShortestHold = 50;
constexpr int kLongestHold = 3200;

double Spread(const Eigen::Ref<const Eigen::RowVectorXd, 0, Eigen::InnerStride<>>& values) {
  return std::sqrt((values.array() - values.mean()).square().mean());
}

// Whether the error still shrinks at the end of the hold that ends worst.
bool Approaching(const Trace& trace, int hold) {
  const int tail = hold / 4;
  double worst = 0, before = 0;
  for (int end = hold; end <= trace.errors.cols(); end += hold) {
    const double error = trace.errors.middleCols(end - tail, tail).norm();
    if (error <= worst) continue;
    worst = error;
    before = trace.errors.middleCols(end - 2 * tail, tail).norm();
  }
  return worst < 0.995 * before;
}

Vector Alternating(int size, double first, double second) {
  return Vector::NullaryExpr(size, [=](Eigen::Index i) { return i % 2 == 0 ? first : second; });
}

// The paper's problem regulates towards a reference of zero.
Vector Centre(const Rig& rig) {
  Vector position = Vector::Constant(rig.task.tracks.size(), 0.5);
  for (int j = 0; rig.task.irl && j < position.size(); ++j) {
    position[j] = std::clamp(-rig.task.tracks[j].min / rig.task.tracks[j].span(), 0.0, 1.0);
  }
  return position;
}

}  // namespace

Course::Course(const Rig& rig, const Twin& twin, std::uint64_t seed)
    : rig_(rig),
      model_(twin),
      seed_(seed),
      middle_(model_.OperatingPoint(rig, Centre(rig), kReserve)),
      high_(Tracked(model_.OperatingPoint(rig, 0.97, kReserve))),
      low_(Tracked(model_.OperatingPoint(rig, 0.03, kReserve))),
      apart_(Tracked(
          model_.OperatingPoint(rig, Alternating(rig.task.tracks.size(), 0.7, 0.45), kReserve))),
      near_(Tracked(model_.OperatingPoint(rig, 0.65, 2 * kReserve))) {}

Vector Course::Tracked(const Linearisation& point) const {
  Vector values(rig_.task.tracks.size());
  for (int j = 0; j < values.size(); ++j) {
    const Track& track = rig_.task.tracks[j];
    values[j] = model_.TrueOutput(track.output, point.y[track.output]);
  }
  return values;
}

Scenario Course::Steps(const std::vector<Vector>& setpoints, int hold) const {
  Scenario scenario{.x = middle_.x,
                    .u = middle_.u,
                    .references = Matrix(high_.size(), setpoints.size() * hold),
                    .noise_seed = seed_};
  for (int k = 0; k < scenario.references.cols(); ++k) {
    scenario.references.col(k) = setpoints[k / hold];
  }
  return scenario;
}

// For the paper's problem, whose cost leaves an offset: a displaced rig must come to rest.
Scenario Course::Release(int hold, Mismatch mismatch) const {
  Scenario scenario = Steps({Tracked(middle_)}, 2 * hold);
  scenario.x += Alternating(scenario.x.size(), 0.1, -0.05);
  scenario.noise_seed.reset();
  scenario.mismatch = mismatch;
  return scenario;
}

Scenario Course::Tour(int hold) const {
  if (rig_.task.irl) return Release(hold, {});
  Scenario scenario = Steps({high_, low_, apart_, apart_, Tracked(middle_)}, hold);
  scenario.load = Alternating(model_.inputs(), -kLoad, kLoad);
  scenario.load_from = 3 * hold;
  return scenario;
}

Scenario Course::Nudge(int hold, Mismatch mismatch) const {
  if (rig_.task.irl) return Release(hold, mismatch);
  Scenario scenario = Steps({near_, Tracked(middle_)}, hold);
  scenario.mismatch = mismatch;
  return scenario;
}

Scenario Course::Path(int hold) const {
  Scenario scenario = Steps(std::vector(5, high_), hold);
  for (int k = 0; k < scenario.references.cols(); ++k) {
    const double wave = std::sin(2 * std::numbers::pi * k / (4.0 * hold));
    scenario.references.col(k) = (high_ + low_) / 2 + wave * (high_ - low_) / 2;
  }
  scenario.announced = true;
  scenario.load = Alternating(model_.inputs(), kLoad, -kLoad);
  return scenario;
}

std::optional<std::string> Course::Fault(const Trace& trace, int hold, double tolerance) const {
  if (trace.escaped) return rig_.outputs[*trace.escaped].name + " leaves its limits";
  const int samples = trace.errors.cols(), tail = hold / 4;
  for (int j = 0; j < trace.errors.rows(); ++j) {
    const Track& track = rig_.task.tracks[j];
    const double noise =
        model_.Noise(track.output) * model_.OutputScale(track.output) / track.span();
    bool settles = true;
    if (rig_.task.irl) {
      settles = Spread(trace.errors.row(j).tail(hold)) <=
                tolerance * trace.errors.lpNorm<Eigen::Infinity>();
    }
    for (int end = hold; !rig_.task.irl && end <= samples; end += hold) {
      const double error = trace.errors.row(j).segment(end - tail, tail).norm() / std::sqrt(tail);
      settles = settles && error <= tolerance + 3 * noise;
    }
    if (!settles) return rig_.outputs[track.output].name + " does not settle";
  }
  for (int i = 0; i < trace.inputs.rows(); ++i) {
    if (Spread(trace.inputs.row(i).tail(tail)) > kChatter) {
      return rig_.inputs[i].name + " keeps swinging between its limits";
    }
  }
  return std::nullopt;
}

double Course::Score(Controller& controller, int hold) const {
  const double tour = Run(controller, Tour(hold)).Cost();
  return (2 * std::log(tour) + std::log(Run(controller, Path(hold)).Cost(hold))) / 3;
}

int Course::FindHold(Controller& controller) const {
  int hold = kShortestHold + 4 * model_.twin().delay();
  // Longer holds only cost time once the error is acceptable, or has stopped shrinking.
  for (int patience = 2; hold < kLongestHold; hold *= 2) {
    Scenario tour = Tour(hold);
    tour.noise_seed.reset();
    const Trace trace = Run(controller, tour);
    if (trace.escaped || !Fault(trace, hold, kSettled)) break;
    const bool approaching = rig_.task.irl || Approaching(trace, hold);
    if ((!approaching || !Fault(trace, hold, kAcceptable)) && --patience == 0) break;
  }
  return hold;
}

template <typename MakeScenario>
std::optional<std::string> Course::Attempt(Controller& controller, int hold,
                                           MakeScenario make) const {
  const Trace trace = Run(controller, make(hold));
  std::optional<std::string> fault = Fault(trace, hold, kAcceptable);
  if (!fault || trace.escaped || hold >= kLongestHold) return fault;
  return Fault(Run(controller, make(4 * hold)), 4 * hold, kAcceptable);
}

std::optional<std::string> Course::TourFault(Controller& controller, int hold) const {
  return Attempt(controller, hold, [&](int length) { return Tour(length); });
}

std::optional<std::string> Course::NudgeFault(Controller& controller, int hold,
                                              Mismatch mismatch) const {
  return Attempt(controller, hold, [&](int length) { return Nudge(length, mismatch); });
}

}  // namespace flyball
