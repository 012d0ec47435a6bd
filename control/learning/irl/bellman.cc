#include "control/learning/irl/bellman.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "control/learning/irl/batch.h"
#include "control/learning/numerics/parallel.h"

namespace flyball {
namespace {

constexpr int kPartialSums = 4;
// With a two-level input, dᵀHd is a combination of the other regressors. H then goes to zero.
constexpr double kHoldRidge = 1e-9;

// (R + H)⁻¹R, from the upper triangle of H by rows. A fit may give H negative eigenvalues, which a
// convex value function does not.
Matrix StepSize(const InputLaws& laws, const Vector& triangle) {
  const int m = laws.size();
  Vector root(m);
  for (int p = 0; p < m; ++p) root[p] = std::sqrt(laws[p].r);
  Matrix H(m, m);
  for (int p = 0, i = 0; p < m; ++p) {
    for (int s = p; s < m; ++s) H(p, s) = H(s, p) = triangle[i++] / (root[p] * root[s]);
  }
  const auto [values, vectors] = DecomposeSymmetric(H);
  const Vector shares = (1 + values.array().max(0)).inverse();
  return root.cwiseInverse().asDiagonal() *
         ProductTranspose(vectors * shares.asDiagonal(), vectors) * root.asDiagonal();
}

}  // namespace

BellmanRegression::BellmanRegression(const Approximation& approximation,
                                     std::span<const Episodes> experience, int window,
                                     Context context)
    : laws_(approximation.laws),
      window_(window),
      context_(std::move(context)),
      critic_size_(approximation.critic.size()),
      critic_monomials_(approximation.critic.monomials()),
      actor_monomials_(approximation.actor.monomials()),
      blocks_(experience.size()) {
  ParallelFor(context_, blocks_.size(),
              [&](int i) { blocks_[i] = Prepare(approximation, experience[i]); });
  const int size = blocks_.front().J.cols();
  JJ_ = Sum(size, size, [](const Block& block, Matrix& sum) { AddGram(block.J, sum); });
}

BellmanRegression::Block BellmanRegression::Prepare(const Approximation& approximation,
                                                    const Episodes& episodes) const {
  const auto& [critic, actor, baseline, laws, beta, equilibrium] = approximation;
  const int count = episodes.count, length = episodes.length();
  const int extra = baseline ? baseline->size() : 0;
  Block block{&episodes, Matrix::Zero(count * length / window_, critic.size() + extra),
              Matrix(count * length, actor.size()), Vector(count * length)};
  const auto Z = [&](int k) { return episodes.Z.middleRows(k * count, count); };
  Matrix critic_memory, actor_memory, baseline_memory;
  Matrix theta = critic.Next(Z(0), critic_memory);
  for (int start = 0; start < length; start += window_) {
    const Vector weight = episodes.weight.segment(start * count, window_ * count)
                              .reshaped(count, window_)
                              .rowwise()
                              .minCoeff();
    auto J = block.J.middleRows(start / window_ * count, count);
    J.leftCols(critic.size()) = theta;
    double discount = 1;
    for (int k = start; k < start + window_; ++k, discount *= beta) {
      block.weight.segment(k * count, count) = discount * weight;
      actor.Next(Z(k), actor_memory, block.psi.middleRows(k * count, count));
      if (baseline) J.rightCols(extra) += discount * baseline->Next(Z(k), baseline_memory);
      critic.Next(Z(k + 1), critic_memory, theta);
    }
    J.leftCols(critic.size()) -= discount * theta;
    J.array().colwise() *= weight.array();
  }
  return block;
}

void BellmanRegression::Regressors(const Block& block, const Matrix& W, Matrix& KL) const {
  const Episodes& episodes = *block.episodes;
  const int m = W.cols(), size = W.rows(), count = episodes.count, samples = block.psi.rows();
  Matrix nu = Matrix::Zero(samples, m);
  for (int j = 0; j < size; ++j) {
    for (int p = 0; p < m; ++p) AddScaled(W(j, p), &block.psi(0, j), &nu(0, p), samples);
  }
  const Matrix d = episodes.u - Inputs(laws_, nu);

  KL.setZero(block.J.rows(), m * size + m * (m + 1) / 2 + 1);
  int column = 0;
  const auto integrate = [&](const double* a, const double* b) {
    for (int k = 0; k < episodes.length(); ++k) {
      AddProduct(a + k * count, b + k * count, &KL(k / window_ * count, column), count);
    }
    ++column;
  };
  for (int p = 0; p < m; ++p) {
    const Vector factor = -2 * laws_[p].r * block.weight.cwiseProduct(d.col(p));
    for (int j = 0; j < size; ++j) integrate(factor.data(), &block.psi(0, j));
  }
  for (int p = 0; p < m; ++p) {
    for (int s = p; s < m; ++s) {
      const Vector product = (s == p ? 1 : 2) * d.col(p).cwiseProduct(d.col(s));
      integrate(block.weight.data(), product.data());
    }
  }
  const Vector cost = episodes.q + Penalties(laws_, nu);
  integrate(block.weight.data(), cost.data());
}

Matrix BellmanRegression::Sum(int rows, int columns,
                              const std::function<void(const Block&, Matrix&)>& add) const {
  std::vector<const Block*> fitted;
  for (const Block& block : blocks_) {
    if (!block.episodes->held_out) fitted.push_back(&block);
  }
  std::vector<Matrix> sums(kPartialSums);
  ParallelFor(context_, kPartialSums, [&](int part) {
    sums[part].setZero(rows, columns);
    for (std::size_t i = part; i < fitted.size(); i += kPartialSums) add(*fitted[i], sums[part]);
  });
  for (int part = 1; part < kPartialSums; ++part) sums[0] += sums[part];
  return std::move(sums[0]);
}

double BellmanRegression::HeldOutResidual(const Matrix& W, const Vector& solution) const {
  Matrix squares = Matrix::Zero(blocks_.size(), 2);
  ParallelFor(context_, blocks_.size(), [&](int i) {
    const Block& block = blocks_[i];
    if (!block.episodes->held_out) return;
    Matrix KL;
    Regressors(block, W, KL);
    const int changing = KL.cols() - 1;
    const Vector residual = Product(block.J, solution.head(block.J.cols())) +
                            Product(KL.leftCols(changing), solution.tail(changing)) -
                            KL.col(changing);
    squares.row(i) << residual.squaredNorm(), KL.col(changing).squaredNorm();
  });
  return std::sqrt(squares.col(0).sum() / std::max(squares.col(1).sum(), 1e-300));
}

std::optional<Improvement> BellmanRegression::Improve(const Matrix& W, double ridge) const {
  const int m = W.cols(), holds = m * (m + 1) / 2;
  const int fixed = JJ_.rows(), changing = W.size() + holds, unknowns = fixed + changing;
  // [K L]ᵀ[J K L]
  const Matrix sum = Sum(changing + 1, unknowns + 1, [&](const Block& block, Matrix& part) {
    Matrix KL;
    Regressors(block, W, KL);
    AddTransposeProduct(KL, block.J, part.leftCols(fixed));
    AddGram(KL, part.rightCols(changing + 1));
  });
  Matrix normal = Matrix::Zero(unknowns, unknowns);
  normal.topLeftCorner(fixed, fixed) = JJ_;
  normal.bottomRows(changing) = sum.topLeftCorner(changing, unknowns);

  Vector ridges = Vector::Constant(unknowns, kHoldRidge);
  ridges.head(critic_size_) = RidgeAfter(critic_monomials_, critic_size_, ridge);
  for (int p = 0; p < m; ++p) {
    ridges.segment(fixed + p * W.rows(), W.rows()) = RidgeAfter(actor_monomials_, W.rows(), ridge);
  }
  const std::optional<Matrix> solved =
      SolveRidge(normal, sum.bottomLeftCorner(1, unknowns).transpose(), ridges);
  if (!solved) return std::nullopt;
  const Vector solution = *solved;
  const Matrix G = solution.segment(fixed, W.size()).reshaped(W.rows(), m);
  std::vector<int> learned(critic_size_ + changing);
  std::iota(learned.begin(), learned.begin() + critic_size_, 0);
  std::iota(learned.begin() + critic_size_, learned.end(), fixed);
  return Improvement{solution.head(critic_size_),
                     W + ProductTranspose(G - W, StepSize(laws_, solution.tail(holds))),
                     HeldOutResidual(W, solution), normal(learned, learned)};
}

}  // namespace flyball
