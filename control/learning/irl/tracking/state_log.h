// Logs whose outputs may be the plant's whole state, and whether they can be learned from directly.
#pragma once

#include <vector>

#include "control/learning/method.h"
#include "control/learning/numerics/regression.h"

namespace flyball {

struct StateLog {
  // Also cut where the state jumps, as it does between experiments that share a file.
  std::vector<Segment> segments;
  Matrix points;  // A few thousand rows of [x, u].
  // Of the products of x and u that the Bellman equation of a quadratic critic needs.
  Conditioning excitation;
  // The largest share of a state's motion over one sample that is no function of x and u, on
  // held-out samples. It is near zero unless there is noise, delay or a state that is not measured.
  double unexplained = 1;
  bool whole_state = false;  // Whether that share is small enough to learn from the log directly.
  // That function, as a twin whose states are its outputs, with an ensemble from other draws.
  Identification predictor;
  bool linear = false;  // Whether it needs no curvature.
};

// Refused if the inputs do not excite the plant.
Outcome<StateLog> ExamineStateLog(const Study& study);

}  // namespace flyball
