// The derivatives of a model's predictions along a stretch of data.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "control/learning/identification/lanes.h"
#include "control/learning/identification/network.h"
#include "control/rig/random.h"

namespace flyball {

// Differentiates by the free weights and then by the stretch's first state.
//
// Carrying S = ∂x/∂(weights, first state) from sample to sample would cost n² products a weight.
// Instead it leaps over a block of samples. Each lane asks for one derivative: of a state after the
// block, of the loss, or of a prediction inside it. One backward pass answers all of them as far as
// the block's first state, and S gives the rest.
class Sensitivity {
 public:
  // `share` of the predictions get a row of the Jacobian J.
  Sensitivity(const Model& model, const std::vector<int>& free, const Signals& signals,
              const Vector& noise, double share);

  struct Stretch {
    Piece piece;
    const double* first_state;
    const double* weights;  // Of its samples.
    int settling;           // So many samples at its start all get rows.
  };
  // Returns [S; eᵀJ] at its end. Each row of J, scaled so that JᵀJ comes out right on average,
  // is written where `next_row` says.
  Matrix Differentiate(const Stretch& stretch, absl::FunctionRef<double*()> next_row);

  int variables() const { return free_ + network_.n; }

 private:
  // Consecutive weights that carry consecutive values of a record into one sum.
  struct Fan {
    int weight, count, value, sum;
  };
  // A derivative of one prediction, wanted in a lane.
  struct Question {
    int step, output, lane;
    double scale;
  };

  void ListFans(const Model& model, const std::vector<int>& free);
  void Leap(const Stretch& stretch, absl::FunctionRef<double*()> next_row);
  int Record(const Stretch& stretch, int from);
  void PassBack(int steps, int first_lane);
  void Answer(int steps, int first_lane);

  const Network network_;
  const Signals& signals_;
  const Vector& noise_;
  const double share_;
  const int sums_;   // The states, the outputs and the units.
  const int lanes_;  // The states', the loss's, and those for rows of J.
  const int free_;
  std::vector<Fan> fans_;
  RowMatrix gain_, from_units_, from_states_;  // −K, and each sum's weights on the units and on x.

  LaneBuffer x_, records_;
  LaneBuffer adjoints_;  // Per step of a block and per sum: the lanes' derivatives by that sum.
  LaneBuffer before_, after_;  // Per variable, the answers of the last block and of this one.
  std::vector<double> pulls_;  // Per step and output: the derivative that the loss's lane asks for.
  std::vector<double> waits_;  // Per output, until its next row.
  std::vector<Question> questions_;
  Random random_{0};
};

}  // namespace flyball
