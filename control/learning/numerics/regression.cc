#include "control/learning/numerics/regression.h"

#include <cblas.h>
#include <lapack.h>

#include <cmath>
#include <vector>

namespace flyball {
namespace {

Vector InverseLengths(const Matrix& normal) {
  return normal.diagonal().unaryExpr([](double sum) { return sum > 0 ? 1 / std::sqrt(sum) : 0; });
}

}  // namespace

void AddTransposeProduct(const MatrixView& A, const MatrixView& B, Eigen::Ref<Matrix> sum) {
  cblas_dgemm(CblasColMajor, CblasTrans, CblasNoTrans, A.cols(), B.cols(), A.rows(), 1, A.data(),
              A.outerStride(), B.data(), B.outerStride(), 1, sum.data(), sum.outerStride());
}

void AddGram(const MatrixView& A, Eigen::Ref<Matrix> sum) {
  cblas_dsyrk(CblasColMajor, CblasLower, CblasTrans, A.cols(), A.rows(), 1, A.data(),
              A.outerStride(), 1, sum.data(), sum.outerStride());
}

Conditioning Examine(const Matrix& normal) {
  const Vector scale = InverseLengths(normal);
  Matrix factor = scale.asDiagonal() * normal * scale.asDiagonal();
  const int n = factor.rows();
  std::vector<int> pivots(n);
  std::vector<double> work(2 * factor.rows());
  const double tolerance = 1e-15;
  int steps = 0, info = 0;
  LAPACK_dpstrf("L", &n, factor.data(), &n, pivots.data(), &steps, &tolerance, work.data(), &info);
  return {n, static_cast<int>((factor.diagonal().head(steps).array() > 1e-5).count()),
          1 / (steps == n ? factor(n - 1, n - 1) : std::sqrt(tolerance))};
}

std::optional<Matrix> SolveRidge(const Matrix& normal, const MatrixView& moment,
                                 const Vector& ridge) {
  const Vector scale = InverseLengths(normal);
  Matrix scaled = scale.asDiagonal() * normal * scale.asDiagonal();
  scaled.diagonal() += ridge;
  const std::optional<Matrix> X = SolvePositive(std::move(scaled), scale.asDiagonal() * moment);
  if (!X) return std::nullopt;
  return scale.asDiagonal() * *X;
}

Vector RidgeAfter(int exact, int size, double ridge) {
  Vector ridges = Vector::Constant(size, ridge);
  ridges.head(exact).setConstant(2e-13);
  return ridges;
}

}  // namespace flyball
