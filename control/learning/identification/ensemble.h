#pragma once

#include <optional>
#include <vector>

#include "control/learning/context.h"
#include "control/learning/identification/fit.h"

namespace flyball {

// Inputs that seldom move, or only smoothly, leave the start of the response in doubt, and a fast
// controller depends on just that. This is `best` with the longest delay that fits nearly as well.
std::optional<Candidate> Latest(const Candidate& best, const Criterion& criterion, int most_delay,
                                const Context& context);

// Four to six models that the data cannot tell from the first of `field`, which holds the search's
// candidates in order. `swing` is about how many samples the outputs take to swing.
std::vector<Model> DrawEnsemble(const std::vector<Candidate>& field, const Criterion& criterion,
                                double swing, const Context& context);

}  // namespace flyball
