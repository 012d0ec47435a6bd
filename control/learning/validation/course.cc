#include "control/learning/validation/course.h"

#include "control/learning/validation/release_course.h"
#include "control/learning/validation/setpoint_course.h"

namespace flyball {
namespace {

constexpr double kChatter = 0.25;  // Of an input's span.
// Tolerances for Settles.
constexpr double kSettled = 0.015;
constexpr double kAcceptable = 0.04;

// In samples, for a rig that is no slower than usual.
constexpr int kShortestHold = 50;
constexpr int kLongestHold = 3200;

}  // namespace

std::unique_ptr<Course> CourseFor(const Rig& rig, const Twin& twin, std::uint64_t seed) {
  if (rig.task.irl) return std::make_unique<ReleaseCourse>(rig, twin, seed);
  return std::make_unique<SetpointCourse>(rig, twin, seed);
}

std::optional<std::string> Course::Fault(const Trace& trace, int hold, double tolerance) const {
  if (trace.escaped) return rig_.outputs[*trace.escaped].name + " leaves its limits";
  for (int j = 0; j < trace.errors.rows(); ++j) {
    if (Settles(trace, j, hold, tolerance)) continue;
    return rig_.outputs[rig_.task.tracks[j].output].name + " does not settle";
  }
  for (int i = 0; const Input& input : rig_.inputs) {
    // Switching between two neighbouring levels is how a coarse input holds what lies between.
    double switching = input.resolution.step / input.span() / 2;
    for (int k = 1; k < input.levels.size(); ++k)
      switching = std::max(switching, (input.levels[k] - input.levels[k - 1]) / input.span() / 2);
    if (Spread(trace.inputs.row(i++).tail(hold / 4)) > kChatter + switching) {
      return input.name + " keeps swinging between its limits";
    }
  }
  return std::nullopt;
}

int Course::FindHold(Controller& controller) const {
  int hold = static_cast<int>(kShortestHold * slowness_) + 4 * model_.twin().delay();
  // Longer holds only cost time once the error is acceptable.
  for (int patience = 2; hold < kLongestHold * slowness_; hold *= 2) {
    Scenario tour = Tour(hold);
    tour.noise_seed.reset();
    const Trace trace = Run(controller, tour);
    if (trace.escaped || !Fault(trace, hold, kSettled)) break;
    if (!Fault(trace, hold, kAcceptable) && --patience == 0) break;
  }
  return hold;
}

std::optional<std::string> Course::Attempt(Controller& controller, int hold,
                                           std::optional<Mismatch> mismatch) const {
  const auto run = [&](int length) {
    Scenario scenario = mismatch ? Nudge(length) : Tour(length);
    scenario.mismatch = mismatch.value_or(Mismatch{});
    return Run(controller, scenario);
  };
  const Trace trace = run(hold);
  std::optional<std::string> fault = Fault(trace, hold, kAcceptable);
  if (!fault || trace.escaped || hold >= kLongestHold * slowness_) return fault;
  return Fault(run(4 * hold), 4 * hold, kAcceptable);
}

}  // namespace flyball
