#pragma once

#include <vector>

#include "control/learning/context.h"
#include "control/learning/identification/fit.h"

namespace flyball {

// Four to six models that the data cannot tell from the first of `field`, which holds the search's
// candidates in order. `swing` is about how many samples the outputs take to swing.
std::vector<Model> DrawEnsemble(const std::vector<Candidate>& field, const Criterion& criterion,
                                double swing, const Context& context);

}  // namespace flyball
