#include "control/learning/design/goals.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "control/learning/design/policies.h"
#include "control/learning/validation/forecast.h"
#include "control/rig/status.h"
#include "control/runtime/policy_controller.h"

namespace flyball {

double MoveWeightForAggressiveness(double aggressiveness) {
  return std::pow(10.0, 1 - 4 * aggressiveness);
}

absl::StatusOr<double> MoveWeightForSettlingTime(const Rig& rig, const Twin& twin, Report& report) {
  const double wanted = *rig.task.settling_time_s / rig.period_s;
  const int hold = static_cast<int>(std::clamp(3 * wanted, 200.0, 20'000.0));
  const Course course(rig, twin, 0);
  Scenario step = course.Tour(hold);
  step.references.conservativeResize(Eigen::NoChange, hold);
  step.noise_seed.reset();
  const auto settling = [&](double exponent) -> absl::StatusOr<int> {
    ASSIGN_OR_RETURN(Policy policy,
                     LookAhead(rig, twin, {.move_weight = std::pow(10.0, exponent)}));
    ASSIGN_OR_RETURN(const auto controller, PolicyController::Create(std::move(policy)));
    return SettlingSamples(course.Run(*controller, step), 0, hold);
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

}  // namespace flyball
