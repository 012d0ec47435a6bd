#include "control/learning/train.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "control/learning/data/inspect.h"
#include "control/learning/design/goals.h"
#include "control/learning/design/methods.h"
#include "control/learning/design/pid_tuning.h"
#include "control/learning/h2/neural_h2.h"
#include "control/learning/irl/esn_irl.h"
#include "control/learning/options.h"
#include "control/learning/problem.h"
#include "control/learning/validation/forecast.h"
#include "control/learning/validation/verdict.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

using Method = absl::StatusOr<Learner> (*)(Options&, const Rig&);

const std::map<std::string, Method>& Methods() {
  static const std::map<std::string, Method> kMethods = {
      {kDefaultMethod, LookAheadLearner}, {"actor", ActorLearner}, {"esn-irl", EsnIrlLearner},
      {"neural-h2", NeuralH2Learner},     {"pid", PidLearner},
  };
  return kMethods;
}

// A request with its options read.
struct Recipe {
  Rig rig;          // With the options' goals in its task.
  Learner learner;  // Empty if only a twin is wanted.
  Purpose purpose = Purpose::kControl;
  std::map<std::string, std::string> options;
};

// Lets options stand in for the rig file's task, so that goals can be tried and swept.
absl::Status OverrideTask(const std::map<std::string, std::string>& given, Options& options,
                          Rig& rig) {
  Task& task = rig.task;
  const int goals =
      given.count("move_weight") + given.count("aggressiveness") + given.count("settling_time_s");
  if (goals > 1) {
    return absl::InvalidArgumentError(
        "A settling time, an aggressiveness and a move weight set the same thing. Give only one.");
  }
  if (goals == 1) task.settling_time_s = task.aggressiveness = std::nullopt;
  task.preview = options.Integer("preview", task.preview, 0, kMaxPreview);
  if (task.settling_time_s || given.contains("settling_time_s")) {
    task.settling_time_s =
        options.Number("settling_time_s", task.settling_time_s.value_or(1), rig.period_s, 1e9);
  } else if (task.aggressiveness || given.contains("aggressiveness")) {
    task.aggressiveness = options.Number("aggressiveness", task.aggressiveness.value_or(0.5), 0, 1);
  } else {
    task.move_weight = options.Number("move_weight", task.move_weight, 0, 1e9);
  }
  return absl::OkStatus();
}

absl::StatusOr<Method> FindMethod(const std::string& method, const Rig& rig) {
  if (!Methods().contains(method)) {
    const auto name = [](std::string* text, const auto& entry) { text->append(entry.first); };
    return absl::InvalidArgumentError(absl::StrCat("There is no method \"", method,
                                                   "\". Choose from ",
                                                   absl::StrJoin(Methods(), ", ", name), "."));
  }
  if (rig.task.tracks.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "The rig file of ", rig.name,
        " does not say what to control. Add a [[task.track]] table with output, min and max."));
  }
  if (rig.task.irl && method != "esn-irl") {
    return absl::InvalidArgumentError(absl::StrCat(
        "The rig file of ", rig.name,
        " poses the [task.irl] problem. Train with --method esn-irl, or remove that table."));
  }
  return Methods().at(method);
}

absl::StatusOr<Recipe> ReadRecipe(const std::string& name,
                                  const std::map<std::string, std::string>& given, const Rig& rig) {
  Recipe recipe{.rig = rig};
  Options options(given);
  if (name != kTwinMethod) {
    ASSIGN_OR_RETURN(const Method method, FindMethod(name, rig));
    RETURN_IF_ERROR(OverrideTask(given, options, recipe.rig));
    ASSIGN_OR_RETURN(recipe.learner, method(options, recipe.rig));
  } else if (options.Choice("purpose", {"simulation", "control"}) == "simulation") {
    recipe.purpose = Purpose::kSimulation;
  }
  RETURN_IF_ERROR(options.Check());
  recipe.options = options.resolved();
  return recipe;
}

// Turns the task's goal, if it has one, into its move weight.
absl::Status ResolveGoal(Problem& problem) {
  Task& task = problem.rig.task;
  if (task.settling_time_s) {
    ASSIGN_OR_RETURN(const Identification* identification, problem.Identified());
    ASSIGN_OR_RETURN(task.move_weight,
                     MoveWeightForSettlingTime(problem.rig, identification->twin, problem.report));
  } else if (task.aggressiveness) {
    task.move_weight = MoveWeightForAggressiveness(*task.aggressiveness);
  }
  if (!task.irl) problem.report.figures.push_back({"task.move_weight", task.move_weight});
  return absl::OkStatus();
}

bool SameTask(const Policy& a, const Policy& b) {
  return std::ranges::equal(a.tracks, b.tracks, {}, &Track::output, &Track::output);
}

// Judges the policy, and reports its figures beside a PID's and the previous policy's.
absl::Status Validate(Problem& problem, const std::optional<Policy>& previous, Policy& policy) {
  ASSIGN_OR_RETURN(const Identification* identification, problem.Identified());
  if (!problem.judgement) {
    ASSIGN_OR_RETURN(problem.judgement,
                     Judge(policy, problem.rig, *identification, problem.seed, problem.context));
  }
  const Judgement& judgement = *problem.judgement;
  policy.verdict = judgement.verdict;
  policy.twin = identification->twin;

  const Course course(problem.rig, identification->twin, problem.seed);
  std::vector<Contender> contenders = {{"policy", &policy}};
  std::optional<Policy> pid;
  if (policy.kernel != "pid" && !problem.rig.task.irl) {
    contenders.push_back({"pid", &pid.emplace(TunePid(course, judgement.hold))});
  }
  if (previous && SameTask(*previous, policy)) {
    contenders.push_back({"previous", &*previous});
  } else if (previous) {
    problem.report.warnings.emplace_back(
        "The previous policy tracks other outputs, so the two are not compared.");
  }
  return Forecast(contenders, course, judgement.hold, problem.context, problem.report);
}

absl::Status LearnPolicy(const TrainingRequest& request, const Learner& learner, Problem& problem,
                         TrainingResult& result) {
  RETURN_IF_ERROR(ResolveGoal(problem));
  ASSIGN_OR_RETURN(Policy policy, learner(problem));
  policy.method = request.method;
  RETURN_IF_ERROR(Validate(problem, request.previous, policy));
  const Verdict& verdict = result.policy.emplace(std::move(policy)).verdict;
  return verdict.accepted ? absl::OkStatus() : absl::FailedPreconditionError(verdict.reason);
}

absl::Status Learn(const TrainingRequest& request, const Recipe& recipe, Problem& problem,
                   TrainingResult& result) {
  RETURN_IF_ERROR(problem.context.Checkpoint("checking the data", 0));
  problem.report = InspectData(request.rig, request.recordings);
  RETURN_IF_ERROR(CheckInformative(request.rig, request.recordings));
  ASSIGN_OR_RETURN(problem.segments, CutSegments(request.rig, request.recordings));
  if (recipe.learner) return LearnPolicy(request, recipe.learner, problem, result);
  ASSIGN_OR_RETURN(problem.identification, Identify(problem.rig, problem.segments, recipe.purpose,
                                                    problem.seed, problem.context));
  Append(problem.identification->report, problem.report);
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckMethod(const std::string& method,
                         const std::map<std::string, std::string>& options, const Rig& rig) {
  return ReadRecipe(method, options, rig).status();
}

absl::StatusOr<TrainingResult> Train(const TrainingRequest& request, const Context& context) {
  ASSIGN_OR_RETURN(const Recipe recipe, ReadRecipe(request.method, request.options, request.rig));
  if (request.previous) RETURN_IF_ERROR(CheckSameRig(request.previous->signature, request.rig));
  Problem problem{.rig = recipe.rig, .seed = request.seed, .context = context};
  TrainingResult result;
  const absl::Status status = Learn(request, recipe, problem, result);
  if (!status.ok() && !absl::IsFailedPrecondition(status)) return status;

  result.verdict.accepted = status.ok();
  if (!status.ok()) {
    result.verdict.reason = absl::StrCat(
        request.method == kTwinMethod ? "No twin" : "No acceptable controller", ", because ",
        status.message(), absl::EndsWith(status.message(), ".") ? "" : ".");
  }
  if (result.policy) result.policy->verdict = result.verdict;
  if (problem.identification) result.twin = std::move(problem.identification->twin);
  result.report = std::move(problem.report);
  result.options = recipe.options;
  return result;
}

}  // namespace flyball
