// A twin while it is being fitted. kernels/twin.h gives the equations.
#pragma once

#include <array>

#include "control/learning/numerics/linear_algebra.h"

namespace flyball {

// z ↦ L[z; 1] + O s(H[z; 1])
struct Layer {
  RowMatrix L, O, H;

  int units() const { return H.rows(); }
  // The units' values for each column of Z, whose last row is ones.
  Matrix Units(const Matrix& Z) const;
  Matrix Apply(const Matrix& Z) const;
  // The derivative at z = 0.
  Matrix Slope() const;
};

struct Model {
  Layer advance;  // F, W1, W2.
  Layer sense;    // C, V1, V2.
  RowMatrix K, D;
  int delay = 0;
  Matrix starts;  // The first state of each piece of the dataset.

  // With no units, and all weights zero.
  static Model Zero(int states, int inputs, int outputs);

  int states() const { return K.rows(); }
  int inputs() const { return D.cols(); }
  int outputs() const { return D.rows(); }
  int units() const { return advance.units() + sense.units(); }

  // The largest pole's magnitude, in the middle of the recording.
  double Radius() const;

  // All weights but `starts`, matrix by matrix in the order above and row by row.
  int size() const;
  Vector Weights() const;
  void SetWeights(const Vector& weights);
};

}  // namespace flyball
