#include "control/learning/numerics/linear_algebra.h"

#include <cblas.h>
#include <lapack.h>

#include <algorithm>
#include <limits>
#include <vector>

namespace flyball {
namespace {

// OpenBLAS's own threads would make sums depend on their number.
[[maybe_unused]] const bool kSingleThreaded = (openblas_set_num_threads(1), true);

int Stride(const MatrixView& A) { return std::max<int>(1, A.outerStride()); }

Matrix Multiply(const MatrixView& A, bool transpose_a, const MatrixView& B, bool transpose_b) {
  Matrix C = Matrix::Zero(transpose_a ? A.cols() : A.rows(), transpose_b ? B.rows() : B.cols());
  if (A.size() == 0 || B.size() == 0) return C;
  cblas_dgemm(CblasColMajor, transpose_a ? CblasTrans : CblasNoTrans,
              transpose_b ? CblasTrans : CblasNoTrans, C.rows(), C.cols(),
              transpose_a ? A.rows() : A.cols(), 1, A.data(), Stride(A), B.data(), Stride(B), 0,
              C.data(), Stride(C));
  return C;
}

// Runs a LAPACK routine twice: once to ask for the size of its workspace, and once with it.
template <typename Routine>
void WithWorkspace(Routine routine) {
  double wanted = 1;
  int size = -1;
  routine(&wanted, &size);
  size = static_cast<int>(wanted);
  std::vector<double> work(size);
  routine(work.data(), &size);
}

}  // namespace

Matrix Product(const MatrixView& A, const MatrixView& B) { return Multiply(A, false, B, false); }

Matrix TransposeProduct(const MatrixView& A, const MatrixView& B) {
  return Multiply(A, true, B, false);
}

Matrix ProductTranspose(const MatrixView& A, const MatrixView& B) {
  return Multiply(A, false, B, true);
}

Matrix Gram(const MatrixView& A) {
  Matrix G = Matrix::Zero(A.rows(), A.rows());
  if (A.size() == 0) return G;
  cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, A.rows(), A.cols(), 1, A.data(), Stride(A),
              0, G.data(), Stride(G));
  return G.selfadjointView<Eigen::Lower>();
}

std::optional<Matrix> SolvePositive(Matrix S, Matrix B) {
  const int n = S.rows(), columns = B.cols();
  int info = 0;
  if (n > 0) LAPACK_dposv("L", &n, &columns, S.data(), &n, B.data(), &n, &info);
  if (info != 0 || !B.allFinite()) return std::nullopt;
  return B;
}

std::optional<Matrix> Solve(Matrix A, Matrix B) {
  const int n = A.rows(), columns = B.cols();
  std::vector<int> pivots(n);
  int info = 0;
  if (n > 0) LAPACK_dgesv(&n, &columns, A.data(), &n, pivots.data(), B.data(), &n, &info);
  if (info != 0 || !B.allFinite()) return std::nullopt;
  return B;
}

Matrix LeastSquares(Matrix A, const MatrixView& B) {
  const int rows = A.rows(), unknowns = A.cols(), columns = B.cols();
  const int height = std::max(rows, unknowns);
  if (A.size() == 0) return Matrix::Zero(unknowns, columns);
  Matrix X = Matrix::Zero(height, columns);
  X.topRows(rows) = B;
  std::vector<int> pivots(unknowns);
  const double tolerance = 1e-12;
  int rank = 0, info = 0;
  WithWorkspace([&](double* work, int* size) {
    LAPACK_dgelsy(&rows, &unknowns, &columns, A.data(), &rows, X.data(), &height, pivots.data(),
                  &tolerance, &rank, work, size, &info);
  });
  return X.topRows(unknowns);
}

SymmetricEigen DecomposeSymmetric(Matrix S) {
  const int n = S.rows();
  Vector values(n);
  int info = 0;
  if (n > 0) {
    WithWorkspace([&](double* work, int* size) {
      LAPACK_dsyev("V", "L", &n, S.data(), &n, values.data(), work, size, &info);
    });
  }
  return {std::move(values), std::move(S)};
}

Eigen::VectorXcd Eigenvalues(Matrix A) {
  const int n = A.rows(), one = 1;
  Eigen::VectorXcd values = Eigen::VectorXcd::Constant(n, std::numeric_limits<double>::infinity());
  if (n == 0 || !A.allFinite()) return values;
  Vector real(n), imaginary(n);
  int info = 0;
  WithWorkspace([&](double* work, int* size) {
    LAPACK_dgeev("N", "N", &n, A.data(), &n, real.data(), imaginary.data(), nullptr, &one, nullptr,
                 &one, work, size, &info);
  });
  for (int i = 0; info == 0 && i < n; ++i) values[i] = {real[i], imaginary[i]};
  return values;
}

double SpectralRadius(Matrix A) {
  return A.size() == 0 ? 0 : Eigenvalues(std::move(A)).cwiseAbs().maxCoeff();
}

// The structured doubling algorithm: each pass doubles the horizon whose cost Q holds.
std::optional<Matrix> SolveDiscreteRiccati(Matrix A, const Matrix& B, Matrix Q, const Matrix& R) {
  const std::optional<Matrix> weighted = SolvePositive(R, B.transpose());
  if (!weighted) return std::nullopt;
  const int n = A.rows();
  Matrix G = Product(B, *weighted);
  for (int pass = 0; pass < 60; ++pass) {
    Matrix both(n, 2 * n);
    both << A, G;
    const std::optional<Matrix> solved = Solve(Matrix::Identity(n, n) + Product(G, Q), both);
    if (!solved) return std::nullopt;
    const Matrix change = TransposeProduct(A, Product(Q, solved->leftCols(n)));
    G += ProductTranspose(Product(A, solved->rightCols(n)), A);
    A = Product(A, solved->leftCols(n));
    Q += (change + change.transpose()) / 2;
    if (!std::isfinite(Q.norm())) return std::nullopt;
    if (change.norm() <= 1e-13 * Q.norm()) return Q;
  }
  return std::nullopt;
}

Table ToTable(std::string name, const MatrixView& matrix) {
  Table table{std::move(name), static_cast<int>(matrix.rows()), static_cast<int>(matrix.cols()),
              std::vector<double>(matrix.size())};
  Eigen::Map<RowMatrix>(table.values.data(), table.rows, table.cols) = matrix;
  return table;
}

Matrix ToMatrix(const Table& table) {
  return Eigen::Map<const RowMatrix>(table.values.data(), table.rows, table.cols);
}

}  // namespace flyball
