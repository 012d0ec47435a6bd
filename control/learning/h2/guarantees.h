// What the paper's theorems promise for a policy, as far as data can tell. Modelling errors come
// from running its identifier over the recording, and the critic's excitation from closed-loop
// steps on the twin. Figures are named "h2.".
#pragma once

#include "absl/status/status.h"
#include "control/learning/h2/paper_form.h"
#include "control/learning/problem.h"

namespace flyball {

absl::Status ReportPaperGuarantees(const Policy& policy, const PaperSettings& settings,
                                   Problem& problem);

absl::Status ReportPracticalGuarantees(const Policy& policy, Problem& problem);

}  // namespace flyball
