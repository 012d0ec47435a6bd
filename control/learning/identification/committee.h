// Averages several models in one.
#pragma once

#include <span>
#include <vector>

#include "control/learning/identification/dataset.h"
#include "control/learning/identification/model.h"

namespace flyball {

// Whether the model runs away under the dataset's inputs made much larger. Units saturate beyond
// the recorded range, and what is left of a model that leans on them may be unstable.
bool RunsAway(const Model& model, const Dataset& data);

// Runs the models on inputs that they were not fitted to: the dataset's, reordered and enlarged.
// Drops those that stray far from the others, and puts the most typical first.
std::vector<Model> KeepAgreeing(std::vector<Model> models, const Dataset& data);

// One model that holds all the members' states and whose outputs are their mean. They must have the
// same delay and dataset. K is zero.
Model Average(std::span<const Model> members);

}  // namespace flyball
