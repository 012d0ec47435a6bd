#include "control/learning/design/stepped_inputs.h"

#include <algorithm>
#include <cmath>

#include "control/learning/design/policies.h"
#include "control/learning/validation/setpoint_course.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

constexpr double kMostRipple = 0.01;  // Of a track's range: a longer hold may not leave more.
constexpr int kMostTries = 8;

Switching Gentler(Switching plan) {
  plan.move_weight = std::max(10 * plan.move_weight, 1e-3);
  return plan;
}

Switching Slower(Switching plan) {
  for (Input& input : plan.rig.inputs) {
    if (input.stepped()) input.min_hold_s = 2 * std::max(input.min_hold_s, plan.rig.period_s);
  }
  return plan;
}

}  // namespace

Outcome<Switching> PlanSwitching(const Rig& rig, const Twin& twin) {
  Switching best = {rig, rig.task.move_weight};
  if (rig.task.irl || std::ranges::none_of(rig.inputs, &Input::stepped)) return best;
  const auto design = [&](const Switching& plan) -> Outcome<std::unique_ptr<PolicyController>> {
    ASSIGN_OR_RETURN(Policy policy, LookAhead(plan.rig, twin, {.move_weight = plan.move_weight}));
    return *PolicyController::Create(std::move(policy));
  };
  const SetpointCourse course(rig, twin, 0);
  ASSIGN_OR_RETURN(const auto first, design(best));
  const int hold = course.FindHold(*first);
  double least = course.Score(*first, hold);
  for (const auto change : {Gentler, Slower, Gentler}) {
    Switching plan = best;
    for (int tries = 0, failures = 0; tries < kMostTries && failures < 2; ++tries) {
      plan = change(plan);
      ASSIGN_OR_RETURN(const auto controller, design(plan));
      const double score = course.Score(*controller, hold);
      if (!(score < least)) {
        ++failures;
        continue;
      }
      const Matrix errors = course.Rise(*controller, 2 * hold).errors;
      const Matrix ripple = errors.rightCols(errors.cols() / 2);
      if (change == Slower && ripple.norm() > kMostRipple * std::sqrt(ripple.size())) break;
      least = score;
      best = plan;
    }
  }
  return best;
}

}  // namespace flyball
