#include "control/learning/irl/servo/servo_system.h"

#include <algorithm>
#include <cmath>

#include "control/learning/numerics/batch.h"
#include "control/rig/actuator.h"

namespace flyball {
namespace {

constexpr double kDiscount = 0.02;  // Over the time that the law looks ahead.
constexpr double kProbing = 0.15;   // Of the spread of the recorded inputs.
constexpr int kRestingPoints = 40;
constexpr double kReserve = 0.03;      // Of an input's span, at rest.
constexpr double kFarthestState = 20;  // The twin's states are about one.
constexpr double kUsualGatedUnknowns = 900;

}  // namespace

ServoSystem::ServoSystem(const Rig& rig, const TwinModel& model, Matrix recorded,
                         const ReferenceShape& shape, double move_weight)
    : rig_(rig),
      model_(model),
      plant_(TwinPlant(model)),
      recorded_(std::move(recorded)),
      shape_(shape),
      n_(model.states()),
      m_(model.inputs()),
      t_(rig.task.tracks.size()),
      weights_(t_) {
  for (const Input& input : rig.inputs) {
    const double span = input.span();
    const double most = Actuator(input, rig.period_s).max_move();
    laws_.emplace_back(-most, most, std::max(move_weight, kLeastMoveWeight) / (span * span));
  }
  for (int j = 0; j < t_; ++j) {
    weights_[j] = rig.task.tracks[j].weight / std::pow(rig.task.tracks[j].span(), 2);
  }
  Random random(0);
  resting_.resize(kRestingPoints, n_ + m_);
  for (int i = 0; i < kRestingPoints; ++i) {
    const Vector position = Vector::NullaryExpr(t_, [&](Eigen::Index j) {
      return -0.05 + 1.1 * (j == 0 ? i / (kRestingPoints - 1.0) : random.Uniform());
    });
    const Linearisation point = model.OperatingPoint(rig, position, kReserve);
    resting_.row(i).head(n_) = point.x;
    for (int p = 0; p < m_; ++p) resting_(i, n_ + p) = model.TrueInput(p, point.u[p]);
  }
}

int ServoSystem::GatesPerUnit(int degree, int units) const {
  const int size = error_size(), products = size * (size + 1) / 2;
  const double share = kUsualGatedUnknowns / std::max(1, units * (products + m_ * size));
  return std::ceil(std::min(1.0, share) * (degree == 2 ? products : size));
}

double ServoSystem::CountUnknowns(const IrlSettings& settings) const {
  const int size = error_size(), units = settings.reservoir.units;
  return CountMonomials(size, settings.degree) + units * GatesPerUnit(2, units) +
         m_ * (CountMonomials(size, settings.actor_degree()) + units * GatesPerUnit(1, units));
}

Matrix ServoSystem::Gain(const TrackingLaw& law) const {
  const Matrix ahead = Product(law.preview, shape_.Increments(law.preview.cols()));
  Matrix gain = Matrix::Zero(m_, error_size() + n_ + m_ + t_ + 1);
  gain.leftCols(n_ + t_) = law.feedback;
  for (int i = 0; i < m_; ++i) {
    for (int j = 0; j < t_; ++j) {
      gain(i, n_ + t_ + j) = ahead(i * t_ + j, 0);
      gain(i, n_ + 2 * t_ + j) = ahead(i * t_ + j, 1);
    }
    gain.row(i) *= model_.InputScale(i);
  }
  for (int j = 0; j < 3 * t_; ++j) gain.col(n_ + j) *= std::sqrt(weights_[j % t_]);
  return gain;
}

Matrix ServoSystem::Tracked(const MatrixView& x) const {
  const Matrix y = plant_.sense(x);
  Matrix tracked(x.rows(), t_);
  for (int j = 0; j < t_; ++j) tracked.col(j) = y.col(rig_.task.tracks[j].output);
  return tracked;
}

// States between rest and the recorded ones, with steps to take, all of every size. Half of the
// references also drift, towards another point of their range.
Matrix ServoSystem::Trials(int count, Random& random) const {
  Matrix states = Beside(RandomRows(resting_, count, random), Matrix::Zero(count, 3 * t_));
  const double life = 1 / (1 - shape_.fade());
  for (int i = 0; i < count; ++i) {
    const double step = std::pow(random.Uniform(), 4);
    auto plant = states.row(i).head(n_ + m_);
    plant += step * random.Uniform() * (RandomRows(recorded_, 1, random) - plant);
    const Matrix y = Tracked(states.block(i, 0, 1, n_));
    auto reference = states.row(i).tail(3 * t_);
    for (int j = 0; j < t_; ++j) {
      const Track& track = rig_.task.tracks[j];
      const auto anywhere = [&] { return random.Uniform(track.min, track.max); };
      reference[j] = std::lerp(y(j), anywhere(), step);
      if (i % 2 == 0) continue;
      const double rise = anywhere() - reference[j], late = random.Uniform(-1.5, 1.5) * rise;
      reference[t_ + j] = (rise - late) / life;
      reference[2 * t_ + j] = late / (life * life);
    }
  }
  return states;
}

int ServoSystem::horizon() const { return static_cast<int>(12 * shape_.lead()); }

Vector ServoSystem::Probing() const {
  return Vector::NullaryExpr(
      m_, [&](Eigen::Index i) { return std::min(laws_[i].max, kProbing * model_.InputScale(i)); });
}

Matrix ServoSystem::Advance(const Matrix& states, const Matrix& moves) const {
  Matrix next = states;
  for (int i = 0; i < m_; ++i) {
    const Input& input = rig_.inputs[i];
    next.col(n_ + i) = (next.col(n_ + i) + moves.col(i)).cwiseMax(input.min).cwiseMin(input.max);
  }
  next.leftCols(n_) = plant_.advance(states.leftCols(n_), next.middleCols(n_, m_));
  next.rightCols(2 * t_) *= shape_.fade();
  next.middleCols(n_ + m_, 2 * t_) += states.rightCols(2 * t_);
  return next;
}

Matrix ServoSystem::Observe(const Matrix& states) const {
  const auto x = states.leftCols(n_);
  const Matrix motion = plant_.advance(x, states.middleCols(n_, m_)) - x;
  Matrix error = Tracked(x) - states.middleCols(n_ + m_, t_);
  for (int j = 0; j < t_; ++j) {
    const double limit = error_limit_ * rig_.task.tracks[j].span();
    error.col(j) = error.col(j).cwiseMax(-limit).cwiseMin(limit);
  }
  return Beside(Beside(Beside(motion, error), states.rightCols(2 * t_)),
                states.leftCols(n_ + m_ + t_));
}

Vector ServoSystem::Cost(const MatrixView& Z) const {
  return Product((Tracked(Z.middleCols(error_size(), n_)) - Z.rightCols(t_)).cwiseAbs2(), weights_);
}

Vector ServoSystem::Allowed(const Matrix& states) const {
  return (states.leftCols(n_).array().abs() < kFarthestState).rowwise().all().cast<double>();
}

// A move that was cut short by an input's limit is not the move that was recorded.
Vector ServoSystem::Regular(const Matrix& states) const {
  Vector regular = Allowed(states);
  for (int i = 0; i < m_; ++i) {
    const auto u = states.col(n_ + i).array();
    regular.array() *= (u > rig_.inputs[i].min && u < rig_.inputs[i].max).cast<double>();
  }
  return regular;
}

Approximation ServoSystem::Approximate(const Matrix& Z, const Matrix& /*gains*/,
                                       const IrlSettings& settings, Random& random) const {
  const int size = error_size();
  const Matrix all = Matrix::Identity(Z.cols(), Z.cols() + 1), x = Z.middleCols(size, n_);
  const Matrix variables = Compose(Whitener(Deviations(Z), false), all.topRows(size));
  // The operating point: the tracked outputs, as far as they are linear in x, the inputs and r.
  const Matrix y = LeastSquares(Beside(x, Matrix::Ones(x.rows(), 1)), Tracked(x)).transpose();
  const Matrix views =
      Standardised(Above(Compose(y, all.middleRows(size, n_)), all.bottomRows(m_ + t_)), Z);
  const auto basis = [&](int lowest, int degree) {
    return Basis(variables, Monomials(size, lowest, degree),
                 Reservoir(settings.reservoir, views, random), Monomials(size, lowest, lowest),
                 GatesPerUnit(lowest, settings.reservoir.units));
  };
  return {basis(2, settings.degree), basis(1, settings.actor_degree()), std::nullopt, laws_,
          1 - kDiscount / shape_.lead()};
}

}  // namespace flyball
