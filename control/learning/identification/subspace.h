#pragma once

#include <vector>

#include "control/learning/identification/dataset.h"
#include "control/learning/identification/model.h"

namespace flyball {

// Linear models of any order from one regression, as starting points for a fit.
//
// This is predictor-based subspace identification, which stays consistent in closed loop. The past
// is summarised by Laguerre filters rather than plain lags, so that it reaches far enough back
// however finely a slow rig was sampled.
class Subspace {
 public:
  Subspace(const Dataset& data, int delay);

  int most_states() const { return states_[0].rows(); }
  // From the filters that suit this order best. Its predictor is stable.
  Model Reduce(int order) const;

 private:
  Model FromStates(const Matrix& states) const;

  const Dataset& data_;
  int delay_;
  Matrix u_, y_;
  Matrix heard_;  // The outputs as part of the past: zero for those that are seldom read.
  std::vector<int> settled_;  // Columns that have a past and a next sample.
  // For filters of each speed, a row per state, the most telling first.
  std::vector<Matrix> states_;
};

}  // namespace flyball
