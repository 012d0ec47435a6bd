// What the paper's theorems promise for a policy, as far as data can tell. Modelling errors come
// from running its identifier over the recording, and the critic's excitation from closed-loop
// steps on the twin. Figures are named "h2.".
#pragma once

#include "control/learning/h2/paper_form.h"
#include "control/learning/method.h"

namespace flyball {

Outcome<Design> WithPaperGuarantees(const Policy& policy, const PaperSettings& settings,
                                    const Study& study, const Twin& twin);

Outcome<Design> WithPracticalGuarantees(const Policy& policy, const Study& study, const Twin& twin);

}  // namespace flyball
