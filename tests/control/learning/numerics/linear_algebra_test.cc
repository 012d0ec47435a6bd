#include "control/learning/numerics/linear_algebra.h"

#include <gtest/gtest.h>

#include <cmath>

namespace flyball {
namespace {

Matrix Scalar(double value) { return Matrix::Constant(1, 1, value); }

// With one state the equation is b²p² + cp − qr = 0, where c = r(1 − a²) − qb².
TEST(RiccatiTest, MatchesTheQuadraticFormulaOnAnUnstablePlant) {
  const double a = 1.3, b = 0.4, q = 2.5, r = 0.7;
  const double c = r * (1 - a * a) - q * b * b;
  const auto P = SolveDiscreteRiccati(Scalar(a), Scalar(b), Scalar(q), Scalar(r));
  ASSERT_TRUE(P);
  EXPECT_NEAR((*P)(0, 0), (std::sqrt(c * c + 4 * b * b * q * r) - c) / (2 * b * b), 1e-11);
}

TEST(RiccatiTest, HasNoSolutionWhenTheInputCannotReachAnUnstableMode) {
  EXPECT_FALSE(SolveDiscreteRiccati(Scalar(1.1), Scalar(0), Scalar(1), Scalar(1)));
}

TEST(LeastSquaresTest, SharesTheWeightBetweenIdenticalColumns) {
  const Matrix X = LeastSquares(Matrix::Ones(3, 2), Matrix::Constant(3, 1, 4));
  EXPECT_NEAR(X(0, 0), 2, 1e-12);
  EXPECT_NEAR(X(1, 0), 2, 1e-12);
}

TEST(SpectralRadiusTest, IsTheGainOfAScaledRotation) {
  Matrix A(2, 2);
  A << 0.3, -0.4, 0.4, 0.3;
  EXPECT_NEAR(SpectralRadius(A), 0.5, 1e-14);
}

}  // namespace
}  // namespace flyball
