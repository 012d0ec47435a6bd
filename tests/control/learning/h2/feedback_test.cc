#include "control/learning/h2/feedback.h"

#include <gtest/gtest.h>

#include "control/learning/h2/excitation.h"
#include "control/runtime/kernels/neural_h2_feedback.h"
#include "control/runtime/kernels/neural_h2_task.h"

namespace flyball {
namespace {

// The feedback's kernel on an unstable plant with three states and two inputs.
struct Loop {
  explicit Loop(const CriticSettings& critic) {
    A << 1.05, 0.3, 0, 0, 0.6, 0.2, 0.1, 0, -0.4;
    B << 1, 0, 0.3, 0.2, 0, 0.8;
    Q << 1, 2, 0.5;
    R << 0.3, 0.7;
    const Matrix identity = Matrix::Identity(3, 3);
    AppendTaskAndFeedback({}, {.Q = Q, .R = R, .P = identity, .critic = critic}, random, tables);
    views = ViewTables(tables);
    state.resize(StateSize<fb_feedback_bind>(&views[FB_TASK_TABLES]));
    fb_memory memory = {state.data()};
    kernel = fb_feedback_bind(&views[FB_TASK_TABLES], &memory);
    EXPECT_EQ(memory.next, state.data() + state.size());
    fb_feedback_start(&kernel);
    std::ranges::copy(A.reshaped<Eigen::RowMajor>(), kernel.lqr.A);
    std::ranges::copy(B.reshaped<Eigen::RowMajor>(), kernel.lqr.B);
  }

  Random random{3};
  Matrix A{3, 3}, B{3, 2};
  Vector Q{3}, R{2};
  std::vector<Table> tables;
  std::vector<fb_table> views;
  std::vector<double> state;
  fb_feedback kernel;
};

TEST(LyapunovRecursionTest, ConvergesToTheRiccatiSolution) {
  Loop loop({});
  for (int k = 0; k < 200; ++k) fb_lqr_recurse(&loop.kernel.lqr);
  const Matrix P = *SolveDiscreteRiccati(loop.A, loop.B, loop.Q.asDiagonal(), loop.R.asDiagonal());
  for (int i = 0; i < 9; ++i) EXPECT_NEAR(loop.kernel.lqr.P[i], P.data()[i], 1e-9);
}

// The discounted problem is the ordinary one for √γ·A and √γ·B.
TEST(CriticTest, LearnsTheDiscountedRiccatiSolutionFromTransitions) {
  Loop loop({.acts = true, .gamma = 0.9, .alpha = 1});
  const fb_feedback& f = loop.kernel;
  for (int k = 0; k < 20'000; ++k) {
    const double e[] = {loop.random.Normal(), loop.random.Normal(), loop.random.Normal()};
    fb_feedback_step(&f, e, k == 0);
    std::copy_n(f.effort, 2, f.spent);
    for (int i = 0; i < 3; ++i) {
      f.reached[i] = fb_dot(f.lqr.A + 3 * i, e, 3) + fb_dot(f.lqr.B + 2 * i, f.effort, 2);
    }
  }
  const double root = std::sqrt(0.9);
  const Matrix P =
      *SolveDiscreteRiccati(root * loop.A, root * loop.B, loop.Q.asDiagonal(), loop.R.asDiagonal());
  for (int i = 0, k = 0; i < 3; ++i) {
    for (int j = i; j < 3; ++j) EXPECT_NEAR(f.theta[k++], i == j ? P(i, i) : 2 * P(i, j), 1e-6);
  }
}

TEST(CriticTest, FollowsTheFactorOfP) {
  Loop loop({});
  loop.tables[+FB_TASK_TABLES + FB_CRITIC_SETTINGS].values[FB_CRITIC_FOLLOWS] = 1;
  for (int k = 0; k < 5; ++k) fb_lqr_recurse(&loop.kernel.lqr);
  fb_critic_follow(&loop.kernel);
  const Matrix product = Gram(ToMatrix({"", 3, 3, {loop.kernel.L, loop.kernel.L + 9}}).transpose());
  for (int i = 0; i < 9; ++i) EXPECT_NEAR(product.data()[i], loop.kernel.lqr.P[i], 1e-12);
}

TEST(CriticTest, ActsAtTheMinimumOfCostPlusValueOnEveryBasis) {
  for (const bool quartic : {false, true}) {
    Loop loop({.acts = true, .gamma = 0.9, .units = 5, .quartic = quartic});
    const fb_feedback& f = loop.kernel;
    std::fill_n(f.theta + 6, 5, 0.1);
    const double e[] = {0.8, -0.5, 0.3};
    fb_feedback_step(&f, e, true);
    const auto objective = [&](double d0, double d1) {
      const double U[] = {f.effort[0] + d0, f.effort[1] + d1};
      double next[3];
      for (int i = 0; i < 3; ++i) {
        next[i] = fb_dot(f.lqr.A + 3 * i, e, 3) + fb_dot(f.lqr.B + 2 * i, U, 2);
      }
      fb_fill(f.q, f.features, 0);
      fb_critic_add_basis(&f, 0.9, next);
      return loop.R[0] * U[0] * U[0] + loop.R[1] * U[1] * U[1] + fb_dot(f.q, f.theta, f.features);
    };
    for (const double step : {-1e-4, 1e-4}) {
      EXPECT_GT(objective(step, 0), objective(0, 0)) << quartic;
      EXPECT_GT(objective(0, step), objective(0, 0)) << quartic;
    }
  }
}

TEST(ExcitationTest, MatchesDefinitionOneByHand) {
  // Normalised, these are 1/2 and 3/10, each twice in a window of four.
  Matrix q(2, 8);
  q << 1, 0, 1, 0, 1, 0, 1, 0, 0, 3, 0, 3, 0, 3, 0, 3;
  const Excitation excitation = MeasureExcitation(q, 4);
  EXPECT_NEAR(excitation.beta1, 0.18, 1e-12);
  EXPECT_NEAR(excitation.beta2, 0.5, 1e-12);
  // (31) with γ = γ′ = 0.9, α = 0.5 and ν̄ = 0.01.
  EXPECT_NEAR(WeightErrorBound(excitation, 0.01, 0.9, 0.5),
              std::sqrt(2.0) * (1.9 * 0.9 + 0.25 * 1.8) / (0.18 * 0.9 * 0.1) * 0.01, 1e-12);

  q.rightCols(4).row(1).setZero();
  EXPECT_EQ(MeasureExcitation(q, 4).beta1, 0);
}

}  // namespace
}  // namespace flyball
