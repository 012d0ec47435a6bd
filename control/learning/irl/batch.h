// Arithmetic on batches: matrices with a row per sample, whose columns suit vector instructions.
#pragma once

#include "control/learning/numerics/linear_algebra.h"
#include "control/rig/random.h"

// Compiles a function for each width of vector instructions, to be chosen at run time.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define FLYBALL_VECTORISED \
  __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define FLYBALL_VECTORISED
#endif

namespace flyball {

// tanh of `count` values in place, to within 1e-15.
void Tanh(double* values, int count);

// y += a·x, and y += a∘x.
void AddScaled(double a, const double* x, double* y, int count);
void AddProduct(const double* a, const double* x, double* y, int count);

// [X 1] Aᵀ.
Matrix Affine(const Matrix& A, const MatrixView& X);

Matrix Beside(const MatrixView& left, const MatrixView& right);
Matrix Above(const MatrixView& top, const MatrixView& bottom);

// Affine maps that give the rows of X a mean square of one, about their mean if `centred`. The
// first scales each column; the second also makes the columns uncorrelated.
Matrix Standardiser(const Matrix& X, bool centred);
Matrix Whitener(const Matrix& X, bool centred);

// `map`, scaled and shifted so that its values on the rows of X are standard.
Matrix Standardised(const Matrix& map, const Matrix& X);

// The affine map `outer` after `inner`.
Matrix Compose(const Matrix& outer, const Matrix& inner);

Matrix RandomNormal(int rows, int columns, Random& random);
Matrix RandomRows(const Matrix& X, int count, Random& random);

}  // namespace flyball
