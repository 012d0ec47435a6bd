#include "control/learning/identification/subspace.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "control/learning/identification/predictor.h"

namespace flyball {
namespace {

// Moves a chain of Laguerre filters on by one sample.
void Filter(double pole, double input, const double* now, double* next, int stages) {
  next[0] = pole * now[0] + std::sqrt(1 - pole * pole) * input;
  for (int i = 1; i < stages; ++i) next[i] = pole * (now[i] - next[i - 1]) + now[i - 1];
}

// Each signal's chain, before each column. A piece starts as if its first sample had always held.
Matrix FilterPast(const Dataset& data, const Matrix& signals, double pole, int stages) {
  Matrix past(signals.rows() * stages, signals.cols());
  int first = 0;
  for (const Piece& piece : data.pieces) {
    for (int i = 0; i < signals.rows(); ++i) {
      past.block(i * stages, first, stages, 1)
          .setConstant(signals(i, first) * std::sqrt((1 + pole) / (1 - pole)));
      for (int k = first; k + 1 < first + piece.size(); ++k) {
        Filter(pole, signals(i, k), &past(i * stages, k), &past(i * stages, k + 1), stages);
      }
    }
    first += piece.size();
  }
  return past;
}

// The chains' transition matrix.
Matrix Transition(int signals, double pole, int stages) {
  Matrix A = Matrix::Zero(signals * stages, signals * stages);
  const Matrix identity = Matrix::Identity(stages, stages);
  for (int at = 0; at < A.rows(); at += stages) {
    for (int j = 0; j < stages; ++j) Filter(pole, 0, &identity(0, j), &A(at, at + j), stages);
  }
  return A;
}

// The W for which W·regressors is nearest to the targets.
Matrix Regress(const Matrix& targets, const Matrix& regressors, Matrix products) {
  products.diagonal().array() += 1e-11 * products.diagonal().mean() + 1e-100;
  return SolvePositive(std::move(products), ProductTranspose(regressors, targets))
      .value_or(Matrix::Zero(regressors.rows(), targets.rows()))
      .transpose();
}

// The combinations of the past that say most about future predictions: the leading eigenvectors of
// Σ^½ W Σ^½, with Σ the past's covariance and W the predictor's observability Gramian.
Matrix TellingDirections(const Matrix& covariance, Matrix A, const Matrix& readout) {
  Matrix W = Gram(readout.transpose());
  for (int pass = 0; pass < 14 && A.norm() > 1e-9; ++pass) {
    W += TransposeProduct(A, Product(W, A));
    A = Product(A, A);
  }
  const SymmetricEigen spread = DecomposeSymmetric(covariance);
  const Eigen::ArrayXd deviations =
      spread.values.array().max(1e-12 * spread.values.maxCoeff() + 1e-100).sqrt();
  const Matrix root = spread.vectors.array().rowwise() * deviations.transpose();
  const Matrix whitening = spread.vectors.array().rowwise() / deviations.transpose();
  const SymmetricEigen telling = DecomposeSymmetric(TransposeProduct(root, Product(W, root)));
  return Product(whitening, telling.vectors.rowwise().reverse());
}

}  // namespace

Subspace::Subspace(const Dataset& data, int delay)
    : data_(data), delay_(delay), u_(data.Inputs(delay)), y_(data.Outputs()), heard_(y_) {
  // The line between two far readings gives away the later one, so it serves only as a target.
  Matrix usable = data.Trusted();
  for (int i = 0; i < y_.rows(); ++i) {
    if (usable.row(i).mean() > 0.5) continue;
    heard_.row(i).setZero();
    usable.row(i).setOnes();
  }
  const bool ample = usable.colwise().minCoeff().mean() > 0.25;
  Matrix signals(u_.rows() + y_.rows(), data.size());
  signals << u_, heard_;
  const int count = signals.rows();
  const int stages = std::clamp(std::min(data.size() / (12 * count), 96 / count), 2, 12);
  int first = 0;
  for (const Piece& piece : data.pieces) {
    for (int k = std::min(stages, piece.size() / 2); k + 1 < piece.size(); ++k) {
      if (!ample || usable.col(first + k).all()) settled_.push_back(first + k);
    }
    first += piece.size();
  }
  Matrix targets = y_(Eigen::indexing::all, settled_);
  targets.colwise() -= Vector(targets.rowwise().mean());

  double least = std::numeric_limits<double>::infinity();
  for (const double pole : {0.0, 0.5, 0.8, 0.93, 0.98, 0.995}) {
    Matrix past = FilterPast(data, signals, pole, stages);
    past.colwise() -= Vector(past(Eigen::indexing::all, settled_).rowwise().mean());
    const Matrix regressors = past(Eigen::indexing::all, settled_), products = Gram(regressors);
    const Matrix readout = Regress(targets, regressors, products);
    const Eigen::ArrayXd errors =
        (targets - Product(readout, regressors)).rowwise().norm().array() + 1e-12;
    if (errors.log().sum() >= least) break;
    least = errors.log().sum();
    const Matrix directions =
        TellingDirections(products / settled_.size(), Transition(count, pole, stages),
                          readout.array().colwise() / errors);
    states_.push_back(TransposeProduct(directions, past));
  }
}

Model Subspace::Reduce(int order) const {
  Model best;
  double least = 0;
  for (const Matrix& states : states_) {
    Model model = FromStates(states.topRows(order));
    const Matrix errors = Predict(model, data_).errors(Eigen::indexing::all, settled_);
    const double misfit = (errors.cwiseAbs().rowwise().sum().array() + 1e-12).log().sum();
    if (best.states() > 0 && !(misfit < least)) continue;
    best = std::move(model);
    least = misfit;
  }
  return best;
}

Model Subspace::FromStates(const Matrix& states) const {
  const int n = states.rows(), m = u_.rows(), p = y_.rows();
  Matrix all(n + 1 + m + p, y_.cols());
  all << states, Matrix::Ones(1, y_.cols()), u_, heard_;
  std::vector<int> following = settled_;
  for (int& column : following) ++column;
  const Matrix now = all(Eigen::indexing::all, settled_), products = Gram(now);
  const Matrix C = Regress(y_(Eigen::indexing::all, settled_), now.topRows(n + 1),
                           products.topLeftCorner(n + 1, n + 1));
  // x⁺ = (A − KC) x + c + B u + K y
  Matrix G = Regress(all(Eigen::seqN(0, n), following), now, products);
  G.leftCols(n) *= std::min(1.0, 0.9995 / SpectralRadius(G.leftCols(n)));

  Model model = Model::Zero(n, m, p);
  model.delay = delay_;
  model.K = G.rightCols(p);
  model.sense.L = C;
  G.leftCols(n + 1) += Product(model.K, C);
  model.advance.L << G.leftCols(n), G.middleCols(n + 1, m), G.col(n);
  model.starts.resize(n, data_.pieces.size());
  for (int i = 0, column = 0; i < data_.pieces.size(); column += data_.pieces[i++].size()) {
    model.starts.col(i) = states.col(column);
  }
  return model;
}

}  // namespace flyball
