#include "control/learning/h2/neural_h2.h"

#include "control/learning/design/caution.h"
#include "control/learning/h2/guarantees.h"
#include "control/learning/h2/paper_form.h"
#include "control/learning/h2/practical_form.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

absl::StatusOr<Policy> LearnPaperForm(Problem& problem, const PaperSettings& settings) {
  ASSIGN_OR_RETURN(Policy policy, PaperForm(problem.rig, settings, problem.seed));
  RETURN_IF_ERROR(ReportPaperGuarantees(policy, settings, problem));
  return policy;
}

absl::StatusOr<Policy> LearnPracticalForm(Problem& problem, const PracticalSettings& settings) {
  ASSIGN_OR_RETURN(Policy policy, Boldest(problem, [&](const Course& course, Tuning tuning) {
                     return PracticalForm(problem.rig, course.model(), settings, tuning,
                                          problem.seed);
                   }));
  RETURN_IF_ERROR(ReportPracticalGuarantees(policy, problem));
  return policy;
}

}  // namespace

absl::StatusOr<Learner> NeuralH2Learner(Options& options, const Rig& rig) {
  if (options.Choice("form", {"practical", "paper"}) == "paper") {
    ASSIGN_OR_RETURN(const PaperSettings settings, ReadPaperSettings(options));
    return [=](Problem& problem) { return LearnPaperForm(problem, settings); };
  }
  const PracticalSettings settings = ReadPracticalSettings(options, rig);
  return [=](Problem& problem) { return LearnPracticalForm(problem, settings); };
}

}  // namespace flyball
