#include "control/learning/design/methods.h"

#include <algorithm>

#include "control/learning/design/caution.h"
#include "control/learning/design/imitation.h"
#include "control/learning/design/pid_tuning.h"
#include "control/rig/status.h"
#include "control/runtime/kernels/look_ahead.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

constexpr int kActorUnits = 24;
constexpr int kMostUnits = 1000;

absl::StatusOr<int> HoldOf(const Policy& policy, const Course& course) {
  ASSIGN_OR_RETURN(const auto controller, PolicyController::Create(policy));
  return course.FindHold(*controller);
}

absl::StatusOr<Policy> TrainActor(const Problem& problem, const Course& course,
                                  const Policy& teacher, int units) {
  ASSIGN_OR_RETURN(const int hold, HoldOf(teacher, course));
  return Imitate(teacher, course, hold, units, problem.seed, problem.context);
}

absl::StatusOr<Policy> LearnLookAhead(Problem& problem, Tuning tuning, int units) {
  return Boldest(problem, [&](const Course& course, Tuning gentle) -> absl::StatusOr<Policy> {
    tuning.move_weight = gentle.move_weight;
    tuning.haste = gentle.haste;
    ASSIGN_OR_RETURN(Policy policy, LookAhead(problem.rig, course.model().twin(), tuning));
    if (units > 0) {
      ASSIGN_OR_RETURN(const Policy actor, TrainActor(problem, course, policy, units));
      std::ranges::copy(actor.tables, policy.tables.begin());
    }
    return policy;
  });
}

absl::StatusOr<Policy> LearnActor(Problem& problem, int units) {
  return Boldest(problem, [&](const Course& course, Tuning tuning) -> absl::StatusOr<Policy> {
    if (units == 0) return LinearActor(problem.rig, course.model().twin(), tuning);
    ASSIGN_OR_RETURN(const Policy teacher, LookAhead(problem.rig, course.model().twin(), tuning));
    return TrainActor(problem, course, teacher, units);
  });
}

absl::StatusOr<Policy> LearnPid(Problem& problem) {
  ASSIGN_OR_RETURN(const Identification* identification, problem.Identified());
  const Course course(problem.rig, identification->twin, problem.seed);
  ASSIGN_OR_RETURN(const Policy pace, LookAhead(problem.rig, identification->twin,
                                                {.move_weight = problem.rig.task.move_weight}));
  ASSIGN_OR_RETURN(const int hold, HoldOf(pace, course));
  return TunePid(course, hold);
}

}  // namespace

absl::StatusOr<Learner> LookAheadLearner(Options& options, const Rig& /*rig*/) {
  Tuning tuning;
  tuning.horizon = options.Integer("horizon", tuning.horizon, 1, FB_PLAN_MAX_HORIZON);
  tuning.iterations = options.Integer("iterations", tuning.iterations, 1, FB_PLAN_MAX_ITERATIONS);
  tuning.critic = options.Choice("critic", {"on", "off"}) == "on";
  const int units = options.Integer("units", 0, 0, kMostUnits);
  return [=](Problem& problem) { return LearnLookAhead(problem, tuning, units); };
}

absl::StatusOr<Learner> ActorLearner(Options& options, const Rig& /*rig*/) {
  const int units = options.Integer("units", kActorUnits, 0, kMostUnits);
  return [=](Problem& problem) { return LearnActor(problem, units); };
}

absl::StatusOr<Learner> PidLearner(Options& /*options*/, const Rig& /*rig*/) { return LearnPid; }

}  // namespace flyball
