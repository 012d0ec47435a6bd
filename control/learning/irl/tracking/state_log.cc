#include "control/learning/irl/tracking/state_log.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "control/learning/irl/network/basis.h"
#include "control/learning/irl/settings.h"
#include "control/learning/numerics/batch.h"

namespace flyball {
namespace {

constexpr int kMostPoints = 6000;
constexpr int kUnits = 160;
constexpr double kJump = 20;  // Times the usual step, and the steps on either side.
constexpr double kExact = 1e-3;
// Above this share of unexplained motion, least squares on the Bellman equation is biased.
constexpr double kMostUnexplained = 0.02;
constexpr double kLeastProbing = 1e-4;

std::vector<Segment> CutAtJumps(std::span<const Segment> segments) {
  std::vector<Segment> pieces;
  for (const Segment& segment : segments) {
    const int steps = segment.y.cols() - 1;
    if (steps < 1) continue;
    Matrix motion = (segment.y.rightCols(steps) - segment.y.leftCols(steps)).transpose();
    // A step to or from a missing reading is left out like a jump.
    const Eigen::ArrayX<bool> seen = motion.array().isFinite().rowwise().all();
    motion = motion.array().isFinite().select(motion, 0);
    const Vector size = Affine(Standardiser(motion, false), motion).rowwise().norm();
    const double usual = size.mean() / 4;
    for (int k = 0, start = 0; k <= steps; ++k) {
      if (k < steps && seen[k] &&
          size[k] <= kJump * std::max({usual, k > 0 ? size[k - 1] / 4 : 0,
                                       k + 1 < steps ? size[k + 1] / 4 : 0})) {
        continue;
      }
      const int length = k + 1 - start;
      if (length > 1) {
        pieces.push_back(
            {segment.u.middleCols(start, length), segment.y.middleCols(start, length)});
      }
      start = k + 1;
    }
  }
  return pieces;
}

// Rows of [x, u, next x], evenly thinned.
Matrix Steps(std::span<const Segment> segments, int n, int m) {
  int steps = 0, seen = 0, kept = 0;
  for (const Segment& segment : segments) steps += segment.y.cols() - 1;
  const int stride = 1 + steps / kMostPoints;
  Matrix columns(2 * n + m, (steps + stride - 1) / stride);
  for (const Segment& segment : segments) {
    for (int k = 0; k + 1 < segment.y.cols(); ++k) {
      if (seen++ % stride != 0) continue;
      columns.col(kept++) << segment.y.col(k), segment.u.col(k), segment.y.col(k + 1);
    }
  }
  return columns.transpose();
}

// Each input must move in some way that the states and the other inputs do not account for.
std::optional<Refusal> CheckProbed(const Rig& rig, const Matrix& scaled) {
  const int n = rig.outputs.size();
  for (int i = n; i < scaled.cols(); ++i) {
    Matrix others = scaled;
    others.col(i).setOnes();
    const Vector own = scaled.col(i) - Product(others, LeastSquares(others, scaled.col(i)));
    if (own.norm() > kLeastProbing * scaled.col(i).norm()) continue;
    return Refusal{absl::StrFormat(
        "the log has too little excitation: %s only follows the other signals, as it does under "
        "pure feedback or a single sinusoid, so its own effect cannot be seen. Record again with "
        "probing added to each input: random steps, or at least %d sinusoids.",
        rig.inputs[i - n].name, 2 * scaled.cols())};
  }
  return std::nullopt;
}

Conditioning Excitation(const Matrix& points, int n) {
  // The states are made uncorrelated among themselves, so that squares of inputs can be left out.
  const int m = points.cols() - n;
  const Matrix x = Affine(Whitener(points.leftCols(n), true), points.leftCols(n));
  const Matrix known = Beside(x, Matrix::Ones(x.rows(), 1));
  const Matrix own = points.rightCols(m) - Product(known, LeastSquares(known, points.rightCols(m)));
  std::vector<Term> terms = Monomials(n + m, 0, 2);
  std::erase_if(terms, [&](const Term& term) { return term.size() == 2 && term[0] > n; });
  const Matrix products = Basis(Matrix::Identity(n + m, n + m + 1), terms).At(Beside(x, own));
  return Examine(TransposeProduct(products, products));
}

struct Prediction {
  Matrix F, W1, W2;
  Vector error;  // Root mean square, held out.
};

// Fits `motion` to the scaled points, on all but every fifth stretch of them.
Prediction Predict(const Matrix& scaled, const Matrix& motion, int units, Random& random) {
  const int width = scaled.cols() + 1, n = motion.cols();
  Matrix W2 = Matrix::Zero(units, width);
  for (int j = 0; j < units; ++j) {
    const double spread = random.Uniform(0.15, 1);
    for (int k = 0; k <= j % 3; ++k) W2(j, random.Below(width - 1)) = spread * random.Normal();
    W2(j, width - 1) = 0.8 * random.Normal();
  }
  const Matrix curves = Affine(W2, scaled).unaryExpr([](double a) {
    double slope = 0;
    return fb_twin_unit(a, &slope);
  });
  const Matrix E = Beside(Beside(scaled, Matrix::Ones(scaled.rows(), 1)), curves);
  const int stretch = std::clamp<int>(E.rows() / 50, 1, 10);
  const Vector held_out = Vector::NullaryExpr(
      E.rows(), [&](Eigen::Index i) { return i / stretch % 5 == 2 ? 1.0 : 0.0; });
  const Matrix fitted = (1 - held_out.array()).matrix().asDiagonal() * E;
  const Matrix X = SolveRidge(TransposeProduct(fitted, fitted), TransposeProduct(fitted, motion),
                              RidgeAfter(width, E.cols(), 1e-10))
                       .value_or(Matrix::Zero(E.cols(), n));
  const Matrix errors = held_out.asDiagonal() * (Product(E, X) - motion);
  return {X.topRows(width).transpose() + Matrix::Identity(n, width),
          X.bottomRows(units).transpose(), W2, errors.colwise().norm() / std::sqrt(held_out.sum())};
}

Twin ToTwin(const Rig& rig, const Matrix& standardiser, const Prediction& prediction) {
  const int n = rig.outputs.size(), m = rig.inputs.size();
  Matrix scale(2, n + m), clip(2, n);
  scale.row(1) = standardiser.diagonal().cwiseInverse();
  scale.row(0) = -standardiser.rightCols(1).transpose().cwiseProduct(scale.row(1));
  clip << Matrix::Constant(1, n, -1e9), Matrix::Constant(1, n, 1e9);
  const Matrix noise = prediction.error.cwiseMax(1e-5).cwiseAbs2().asDiagonal();
  Twin twin{SignatureOf(rig)};
  Put(twin.tables, FB_TWIN_U_SCALE, scale.rightCols(m));
  Put(twin.tables, FB_TWIN_Y_SCALE, scale.leftCols(n));
  Put(twin.tables, FB_TWIN_DELAY, Matrix::Zero(1, 1));
  Put(twin.tables, FB_TWIN_F, prediction.F);
  Put(twin.tables, FB_TWIN_W1, prediction.W1);
  Put(twin.tables, FB_TWIN_W2, prediction.W2);
  Put(twin.tables, FB_TWIN_C, Matrix::Identity(n, n + 1));
  Put(twin.tables, FB_TWIN_V1, Matrix(n, 0));
  Put(twin.tables, FB_TWIN_V2, Matrix(0, n + 1));
  Put(twin.tables, FB_TWIN_K, Matrix::Identity(n, n));
  Put(twin.tables, FB_TWIN_NOISE, noise);
  Put(twin.tables, FB_TWIN_D, Matrix::Zero(n, m));
  Put(twin.tables, FB_TWIN_CLIP, clip);
  return twin;
}

}  // namespace

Outcome<StateLog> ExamineStateLog(const Study& study) {
  const Rig& rig = study.rig;
  const int n = rig.outputs.size(), m = rig.inputs.size();
  RETURN_IF_ERROR(CheckUnknowns(CountMonomials(2 * n + m, 2)));
  StateLog log{.segments = CutAtJumps(study.segments)};
  const Matrix steps = Steps(log.segments, n, m);
  if (const int needed = (n + m + 1) * (n + m + 2); steps.rows() < needed) {
    return Refusal{absl::StrFormat(
        "the log has too little excitation: %d usable samples, where this rig needs at least %d. "
        "Record for longer.",
        steps.rows(), needed)};
  }
  log.points = steps.leftCols(n + m);
  const Matrix standardiser = Standardiser(log.points, true);
  if (standardiser.diagonal().minCoeff() == 0) {
    return Refusal{
        "the log has too little excitation: one of its signals never moves. Record again with "
        "random steps on every input."};
  }
  const Matrix scaled = Affine(standardiser, log.points);
  if (const auto refusal = CheckProbed(rig, scaled)) return *refusal;
  log.excitation = Excitation(log.points, n);

  const Matrix motion =
      (steps.rightCols(n) - steps.leftCols(n)) * standardiser.diagonal().head(n).asDiagonal();
  const auto unexplained = [&](const Prediction& prediction) {
    return (Standardiser(motion, false).leftCols(n) * prediction.error).maxCoeff();
  };
  Random random(study.seed, 1);
  Prediction prediction = Predict(scaled, motion, 0, random);
  const double linear_miss = unexplained(prediction);
  log.linear = true;
  if (unexplained(prediction) > kExact) {
    Prediction curved = Predict(scaled, motion, kUnits, random);
    log.linear = unexplained(curved) > 0.7 * unexplained(prediction);
    if (!log.linear) prediction = std::move(curved);
  }
  log.unexplained = unexplained(prediction);
  // Where curvature explains most of what a linear fit misses, the rest is likely more of the same.
  log.whole_state = log.unexplained < std::max(kMostUnexplained, linear_miss / 6);
  log.predictor.twin = ToTwin(rig, standardiser, prediction);
  log.predictor.explained.assign(n, 1 - log.unexplained);
  if (!log.linear) {
    log.predictor.ensemble = {ToTwin(rig, standardiser, Predict(scaled, motion, kUnits, random))};
  }
  return log;
}

}  // namespace flyball
