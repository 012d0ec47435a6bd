// Dense algebra behind plain functions, so that each decomposition is compiled once. Large products
// run on OpenBLAS, which picks the processor's vector instructions at run time; it is kept to one
// thread, and callers divide work with ParallelFor.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <string>

#include "control/runtime/table.h"

namespace flyball {

using Matrix = Eigen::MatrixXd;
using Vector = Eigen::VectorXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using MatrixView = Eigen::Ref<const Matrix>;

Matrix Product(const MatrixView& A, const MatrixView& B);           // AB
Matrix TransposeProduct(const MatrixView& A, const MatrixView& B);  // AᵀB
Matrix ProductTranspose(const MatrixView& A, const MatrixView& B);  // ABᵀ
Matrix Gram(const MatrixView& A);                                   // AAᵀ

// S⁻¹B, or nothing if S is not positive definite.
std::optional<Matrix> SolvePositive(Matrix S, Matrix B);
// A⁻¹B for a square A, or nothing if it is singular.
std::optional<Matrix> Solve(Matrix A, Matrix B);
// The X of least norm that minimises ‖AX − B‖.
Matrix LeastSquares(Matrix A, const MatrixView& B);

struct SymmetricEigen {
  Vector values;  // Ascending.
  Matrix vectors;
};
SymmetricEigen DecomposeSymmetric(Matrix S);

// Infinite if A is not finite.
double SpectralRadius(Matrix A);
Eigen::VectorXcd Eigenvalues(Matrix A);

// The stabilising P = AᵀPA − AᵀPB(R + BᵀPB)⁻¹BᵀPA + Q, or nothing if there is none.
std::optional<Matrix> SolveDiscreteRiccati(Matrix A, const Matrix& B, Matrix Q, const Matrix& R);

Table ToTable(std::string name, const MatrixView& matrix);
Matrix ToMatrix(const Table& table);

// Sets one of a kernel's tables, whose indices count from `first`, and adds room for it if needed.
template <typename Index>
void Put(std::vector<Table>& tables, Index index, const MatrixView& matrix, int first = 0) {
  if (tables.size() <= first + index) tables.resize(first + index + 1);
  tables[first + index] = ToTable(fb_table_name(index), matrix);
}

}  // namespace flyball
