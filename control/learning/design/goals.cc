#include "control/learning/design/goals.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "control/learning/design/policies.h"
#include "control/learning/validation/coverage.h"
#include "control/learning/validation/setpoint_course.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

Outcome<double> MoveWeightForSettlingTime(const Rig& rig, const Twin& twin, Report& report) {
  const double wanted = *rig.task.settling_time_s / rig.period_s;
  const int hold = static_cast<int>(std::clamp(3 * wanted, 200.0, 20'000.0));
  const SetpointCourse course(rig, twin, 0);
  const auto settling = [&](double exponent) -> Outcome<int> {
    ASSIGN_OR_RETURN(Policy policy,
                     LookAhead(rig, twin, {.move_weight = std::pow(10.0, exponent)}));
    ASSIGN_OR_RETURN(const auto controller, PolicyController::Create(std::move(policy)));
    return SettlingSamples(course.Rise(*controller, hold), hold);
  };

  double low = -3, high = 7;
  ASSIGN_OR_RETURN(const int fastest, settling(low));
  if (fastest > wanted) {
    report.warnings.push_back(absl::StrFormat(
        "The rig cannot settle in %g s: within its inputs' limits it needs %s %.3g s. The policy "
        "comes close to that. Ask for longer, or widen the limits.",
        *rig.task.settling_time_s, fastest < hold ? "about" : "more than", fastest * rig.period_s));
  }
  const double aim = fastest > wanted ? std::min(1.1 * fastest, hold - 1.0) : wanted;
  for (int pass = 0; pass < 9; ++pass) {
    const double middle = (low + high) / 2;
    ASSIGN_OR_RETURN(const int samples, settling(middle));
    (samples <= aim ? low : high) = middle;
  }
  return std::pow(10.0, low);
}

}  // namespace

Outcome<Goal> SetpointGoal(const Rig& rig, const Twin& twin) {
  ASSIGN_OR_RETURN(Report report, CheckReach(rig, twin));
  double move_weight = rig.task.move_weight;
  if (rig.task.settling_time_s) {
    ASSIGN_OR_RETURN(move_weight, MoveWeightForSettlingTime(rig, twin, report));
  } else if (rig.task.aggressiveness) {
    move_weight = std::pow(10.0, 1 - 4 * *rig.task.aggressiveness);
  }
  report.figures.push_back({"task.move_weight", move_weight});
  return Goal{move_weight, std::move(report)};
}

}  // namespace flyball
