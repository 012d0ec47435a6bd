#include "control/learning/h2/neural_h2.h"

#include "control/learning/h2/guarantees.h"
#include "control/learning/h2/paper_form.h"
#include "control/learning/h2/practical_form.h"

namespace flyball {

absl::StatusOr<Method> NeuralH2Method(Options& options, const Rig& rig) {
  if (options.Choice("form", {"practical", "paper"}) == "paper") {
    ASSIGN_OR_RETURN(const PaperSettings settings, ReadPaperSettings(options));
    const auto design = [=](const Study& study, const Twin& twin,
                            const Tuning&) -> Outcome<Design> {
      ASSIGN_OR_RETURN(const Policy policy, PaperForm(study.rig, settings, study.seed));
      return WithPaperGuarantees(policy, settings, study, twin);
    };
    return Method{.design = design, .tunable = false};
  }
  const PracticalSettings settings = ReadPracticalSettings(options, rig);
  return Method{[=](const Study& study, const Twin& twin, const Tuning& tuning) -> Outcome<Design> {
    ASSIGN_OR_RETURN(const Policy policy,
                     PracticalForm(study.rig, TwinModel(twin), settings, tuning, study.seed));
    return WithPracticalGuarantees(policy, study, twin);
  }};
}

}  // namespace flyball
