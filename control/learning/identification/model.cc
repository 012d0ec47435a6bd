#include "control/learning/identification/model.h"

#include <algorithm>

#include "control/runtime/kernels/twin.h"

namespace flyball {
namespace {

auto Matrices(auto& model) {
  return std::array{&model.advance.L, &model.advance.O, &model.advance.H, &model.sense.L,
                    &model.sense.O,   &model.sense.H,   &model.K,         &model.D};
}

}  // namespace

Matrix Layer::Units(const Matrix& Z) const {
  return Product(H, Z).unaryExpr([](double a) {
    double slope;
    return fb_twin_unit(a, &slope);
  });
}

Matrix Layer::Apply(const Matrix& Z) const { return Product(L, Z) + Product(O, Units(Z)); }

Matrix Layer::Slope() const {
  Matrix weighted = H;
  for (int j = 0; j < units(); ++j) {
    double slope;
    fb_twin_unit(H(j, H.cols() - 1), &slope);
    weighted.row(j) *= slope;
  }
  return (L + Product(O, weighted)).leftCols(L.cols() - 1);
}

Model Model::Zero(int states, int inputs, int outputs) {
  const auto layer = [](int rows, int width) {
    return Layer{RowMatrix::Zero(rows, width + 1), RowMatrix(rows, 0), RowMatrix(0, width + 1)};
  };
  return {layer(states, states + inputs), layer(outputs, states), RowMatrix::Zero(states, outputs),
          RowMatrix::Zero(outputs, inputs)};
}

double Model::Radius() const { return SpectralRadius(advance.Slope().leftCols(states())); }

int Model::size() const {
  int size = 0;
  for (const RowMatrix* matrix : Matrices(*this)) size += matrix->size();
  return size;
}

Vector Model::Weights() const {
  Vector weights(size());
  double* to = weights.data();
  for (const RowMatrix* matrix : Matrices(*this)) {
    to = std::copy_n(matrix->data(), matrix->size(), to);
  }
  return weights;
}

void Model::SetWeights(const Vector& weights) {
  const double* from = weights.data();
  for (RowMatrix* matrix : Matrices(*this)) {
    std::copy_n(from, matrix->size(), matrix->data());
    from += matrix->size();
  }
}

}  // namespace flyball
