#include "control/learning/h2/neural_h2.h"

#include "control/learning/design/caution.h"
#include "control/learning/h2/guarantees.h"
#include "control/learning/h2/paper_form.h"
#include "control/learning/h2/practical_form.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

absl::StatusOr<Policy> LearnPaperForm(Problem& problem) {
  const PaperSettings settings = ReadPaperSettings(problem.options);
  RETURN_IF_ERROR(problem.options.Check());
  ASSIGN_OR_RETURN(Policy policy, PaperForm(problem.rig, settings, problem.seed));
  RETURN_IF_ERROR(ReportPaperGuarantees(policy, settings, problem));
  return policy;
}

absl::StatusOr<Policy> LearnPracticalForm(Problem& problem) {
  const PracticalSettings settings = ReadPracticalSettings(problem.options, problem.rig);
  ASSIGN_OR_RETURN(Policy policy, Boldest(problem, [&](const Course& course, Tuning tuning) {
                     return PracticalForm(problem.rig, course.model(), settings, tuning,
                                          problem.seed);
                   }));
  RETURN_IF_ERROR(ReportPracticalGuarantees(policy, problem));
  return policy;
}

}  // namespace

absl::StatusOr<Policy> LearnNeuralH2(Problem& problem) {
  return problem.options.Choice("form", {"practical", "paper"}) == "paper"
             ? LearnPaperForm(problem)
             : LearnPracticalForm(problem);
}

}  // namespace flyball
