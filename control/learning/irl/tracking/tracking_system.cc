#include "control/learning/irl/tracking/tracking_system.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "control/learning/irl/iteration/rollouts.h"
#include "control/learning/numerics/batch.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

std::vector<std::string> Numbered(const std::string& letters, int count) {
  std::vector<std::string> names;
  for (const char letter : letters) {
    for (int i = 1; i <= count; ++i) names.push_back(absl::StrCat(std::string(1, letter), i));
  }
  return names;
}

absl::StatusOr<InputLaws> LawsOf(const Rig& rig) {
  const int m = rig.inputs.size();
  const Eigen::Map<const Matrix> R(rig.task.irl->R.data(), m, m);
  if (!R.isDiagonal(0)) {
    return absl::InvalidArgumentError(
        "R in [task.irl] must be diagonal, because each input has a penalty of its own.");
  }
  InputLaws laws;
  for (int p = 0; p < m; ++p) {
    laws.emplace_back(rig.inputs[p].min, rig.inputs[p].max, rig.period_s * R(p, p));
  }
  return laws;
}

// Most generators are linear, and one product is far quicker than their formulas.
PlantModel AsMatrixIfLinear(PlantModel generator, const Matrix& r) {
  const int p = r.cols();
  const Matrix step = generator.advance(Matrix::Identity(p, p), Matrix(p, 0));
  if (!Product(r, step).isApprox(generator.advance(r, Matrix(r.rows(), 0)), 1e-13))
    return generator;
  generator.advance = [step](const MatrixView& x, const MatrixView&) { return Product(x, step); };
  return generator;
}

struct Stretch {
  const Segment* segment;
  int start;
};

// The stretches to fit and those to hold out, each in random order.
std::array<std::vector<Stretch>, 2> Stretches(std::span<const Segment> segments, int length,
                                              Random& random) {
  std::array<std::vector<Stretch>, 2> sets;
  int index = 0;
  for (const Segment& segment : segments) {
    for (int start = 0; start + 1 < segment.y.cols(); start += length) {
      std::vector<Stretch>& set = sets[StateLayout::HeldOut(index++) ? 1 : 0];
      set.push_back({&segment, start});
      std::swap(set.back(), set[random.Below(set.size())]);
    }
  }
  if (sets[1].empty()) sets[1] = sets[0];
  return sets;
}

}  // namespace

absl::StatusOr<TrackingSystem> TrackingSystem::Create(const Rig& rig, PlantModel plant,
                                                      const Matrix& recorded, int delay,
                                                      bool extrapolates) {
  const IrlTask& task = *rig.task.irl;
  const int p = rig.outputs.size(), m = rig.inputs.size(), n = recorded.cols() - m;
  TrackingSystem system;
  ASSIGN_OR_RETURN(system.laws_, LawsOf(rig));
  ASSIGN_OR_RETURN(system.generator_,
                   EquationPlant(task.generator, Numbered("r", p), rig.period_s));
  ASSIGN_OR_RETURN(system.omega_max_, CompileFormulas({&task.omega_max, 1}, Numbered("er", p)));
  system.plant_ = std::move(plant);
  system.Q_ = rig.period_s * Eigen::Map<const Matrix>(task.Q.data(), p, p);
  system.eta_ = rig.period_s * task.eta;
  system.beta_ = std::exp(-task.gamma * rig.period_s);
  system.delay_ = delay;
  system.extrapolates_ = extrapolates;
  system.low_ = Vector::NullaryExpr(p, [&](Eigen::Index j) { return rig.task.tracks[j].min; });
  system.high_ = Vector::NullaryExpr(p, [&](Eigen::Index j) { return rig.task.tracks[j].max; });
  system.anchor_ =
      (system.low_.array() * system.high_.array() <= 0).select(0, (system.low_ + system.high_) / 2);
  system.mean_input_ = recorded.rightCols(m).colwise().mean();
  system.probing_ = Standardiser(recorded.rightCols(m), true).diagonal().cwiseInverse();

  const Matrix& x = system.x_ = recorded.leftCols(n);
  const Matrix y = system.plant_.sense(x);
  system.output_ = LeastSquares(Beside(x, Matrix::Ones(x.rows(), 1)), y).transpose();
  if (!extrapolates) {  // Nothing can be learned about references far from the log.
    system.low_ = system.low_.cwiseMax(y.colwise().minCoeff().transpose().cwiseMin(system.anchor_));
    system.high_ =
        system.high_.cwiseMin(y.colwise().maxCoeff().transpose().cwiseMax(system.anchor_));
  }
  system.centre_ = (x.colwise().maxCoeff() + x.colwise().minCoeff()) / 2;
  system.reach_ = (extrapolates ? 100 : 2) * (x.colwise().maxCoeff() - x.colwise().minCoeff());

  Random random(0);
  const Matrix starts = system.Starts(256, random);
  if (!system.Cost(starts).allFinite() || !system.NextReference(starts.rightCols(p)).allFinite()) {
    return absl::InvalidArgumentError(
        "The generator or omega_max in [task.irl] is not finite everywhere in the task's range.");
  }
  system.generator_ = AsMatrixIfLinear(system.generator_, starts.rightCols(p));
  return system;
}

Matrix TrackingSystem::NextReference(const MatrixView& r) const {
  return generator_.advance(r, Matrix(r.rows(), 0));
}

// References of every size, down to zero if the range holds that.
Matrix TrackingSystem::InRange(int count, Random& random) const {
  Matrix r(count, low_.size());
  for (int i = 0; i < count; ++i) {
    const double size = std::max(0.0, random.Uniform(-0.7, 1));
    for (int j = 0; j < r.cols(); ++j) {
      r(i, j) = std::lerp(anchor_[j], random.Uniform(low_[j], high_[j]), size);
    }
  }
  return r;
}

// Some references lie near the outputs, since that is where a good policy spends its time.
Matrix TrackingSystem::References(const Matrix& y, Random& random) const {
  Matrix r = InRange(y.rows(), random);
  for (int i = 0; i < r.rows(); ++i) {
    if (random.Uniform() > 0.3) continue;
    const double distance = random.Uniform(0, 0.5);
    for (int j = 0; j < r.cols(); ++j) {
      const double gap = distance * (y(random.Below(y.rows()), j) - y.col(j).mean());
      r(i, j) = std::clamp(y(i, j) + gap, low_[j], high_[j]);
    }
  }
  return r;
}

// Shrinks each reference until its path stays in range.
Matrix TrackingSystem::Confined(const Matrix& start) const {
  const Vector least = (high_ - low_).array() / 20 + 1e-300;
  const Matrix up = (high_ - anchor_).cwiseMax(least).cwiseInverse().asDiagonal();
  const Matrix down = (low_ - anchor_).cwiseMin(-least).cwiseInverse().asDiagonal();
  Vector excess = Vector::Ones(start.rows());
  Matrix r = start;
  for (int k = 0; k < horizon() / 2 && r.allFinite(); ++k, r = NextReference(r)) {
    const Matrix away = r.rowwise() - anchor_.transpose();
    excess = excess.cwiseMax(Beside(Product(away, up), Product(away, down)).rowwise().maxCoeff());
  }
  return (excess.cwiseInverse().asDiagonal() * (start.rowwise() - anchor_.transpose())).rowwise() +
         anchor_.transpose();
}

Matrix TrackingSystem::Starts(int count, Random& random) const {
  Matrix x = RandomRows(x_, count, random);
  for (int i = 0; extrapolates_ && i < count; ++i) {
    if (i % 4 == 0) continue;
    for (int j = 0; j < x.cols(); ++j) x(i, j) = random.Uniform(low_[j], high_[j]);
    x.row(i) += random.Uniform(0, 0.5) * (anchor_.transpose() - x.row(i));
  }
  return Beside(x, References(plant_.sense(x), random));
}

Matrix TrackingSystem::Trials(int count, Random& random) const {
  Matrix states = Starts(count, random);
  states.rightCols(low_.size()) = Confined(states.rightCols(low_.size()));
  return states;
}

std::vector<Episodes> TrackingSystem::Pair(std::span<const Segment> segments,
                                           const StateLayout& layout, Random& random) const {
  const int n = plant_states(), count = layout.count, samples = count * layout.length;
  const auto stretches = Stretches(segments, layout.length, random);
  std::size_t taken[2] = {0, 0};
  std::vector<Episodes> experience;
  for (int block = 0; block < layout.blocks; ++block) {
    Episodes& episodes = experience.emplace_back(
        Episodes{count, Matrix(samples + count, 2 * n), Matrix(samples, laws_.size()), Vector(),
                 Vector(samples), StateLayout::HeldOut(block)});
    const int set = episodes.held_out ? 1 : 0;
    for (int i = 0; i < count; ++i) {
      const auto [segment, start] = stretches[set][taken[set]++ % stretches[set].size()];
      const int last = segment->y.cols() - 1;
      for (int k = 0; k <= layout.length; ++k) {
        episodes.Z.row(k * count + i).head(n) = segment->y.col(std::min(start + k, last));
        if (k == layout.length) break;
        episodes.u.row(k * count + i) = segment->u.col(std::min(start + k, last));
        episodes.weight[k * count + i] = start + k < last ? 1 : 0;
      }
    }
    Matrix r = References(episodes.Z.topLeftCorner(count, n), random);
    for (int k = 0; k <= layout.length; ++k, r = NextReference(r)) {
      episodes.Z.block(k * count, n, count, n) = r;
    }
    episodes.q = Cost(episodes.Z.topRows(samples));
  }
  Balance(*this, experience);
  return experience;
}

std::vector<Episodes> TrackingSystem::ProbeLocally(Random& random) const {
  constexpr double kSmall = 0.03;
  const int states = std::max(1024, 20 * plant_states() * plant_states());
  const Matrix gaps = plant_.sense(x_).rowwise() - anchor_.transpose();
  Eigen::Index nearest = 0;
  Affine(Standardiser(gaps, false), gaps).rowwise().norm().minCoeff(&nearest);
  const auto nearby = [&]() -> Matrix {
    const Matrix x = extrapolates_
                         ? RandomNormal(states, x_.cols(), random) * (high_ - low_).asDiagonal()
                         : RandomRows(x_, states, random);
    return (kSmall * x).rowwise() + (1 - kSmall) * x_.row(nearest);
  };
  const Matrix x = nearby(), r = plant_.sense(nearby());
  const Matrix steady = Beside(Matrix::Zero(laws_.size(), x.cols() + low_.size()), mean_input_);
  const InputLaws open(laws_.size(), InputLaw(-1e12, 1e12, 1));
  return Probe(*this, FirstPolicy{steady}.Actor(open), Beside(x, r), StateLayout({}, states, 1),
               random, kSmall);
}

Matrix TrackingSystem::Advance(const Matrix& states, const Matrix& u) const {
  return Beside(plant_.advance(states.leftCols(plant_states()), u),
                NextReference(states.rightCols(low_.size())));
}

Matrix TrackingSystem::Error(const MatrixView& Z) const {
  Matrix r = Z.rightCols(low_.size());
  if (delay_ > 0) r += delay_ * (NextReference(r) - r);
  return plant_.sense(Z.leftCols(plant_states())) - r;
}

Matrix TrackingSystem::Deviations(const MatrixView& Z) const {
  return Beside(Error(Z), Z.rightCols(low_.size()).rowwise() - anchor_.transpose());
}

Vector TrackingSystem::DisturbanceBound(const MatrixView& Z) const {
  return omega_max_(Beside(Error(Z), Z.rightCols(low_.size())));
}

Vector TrackingSystem::Cost(const MatrixView& Z) const {
  const Matrix e = Error(Z);
  const Vector cost = Product(e, Q_).cwiseProduct(e).rowwise().sum();
  return eta_ > 0 ? cost + eta_ * DisturbanceBound(Z).cwiseAbs2() : cost;
}

Vector TrackingSystem::Allowed(const Matrix& states) const {
  return Vector::NullaryExpr(states.rows(), [&](Eigen::Index i) {
    const auto away = (states.row(i).head(plant_states()).transpose() - centre_).cwiseAbs();
    return states.row(i).allFinite() && (away.array() <= reach_.array()).all() ? 1.0 : 0.0;
  });
}

// The paper assumes f(0) = 0, and then an admissible policy has u(0) = 0.
bool TrackingSystem::RestsAtZero() const {
  const Matrix zero = Matrix::Zero(1, plant_states() + low_.size());
  const Matrix x = x_.topRows(std::min<int>(x_.rows(), 500));
  const Matrix motion = plant_.advance(x, Matrix::Zero(x.rows(), laws_.size())) - x;
  const Matrix next = Advance(zero, Matrix::Zero(1, laws_.size()));
  return Cost(zero).isZero(0) && next.rightCols(low_.size()).isZero(0) &&
         std::ranges::all_of(laws_, [](const InputLaw& law) { return law.rest == 0; }) &&
         Affine(Standardiser(motion, false), next.leftCols(plant_states())).norm() < 0.02;
}

Approximation TrackingSystem::Approximate(const Matrix& Z, const Matrix& gains,
                                          const IrlSettings& settings, Random& random) const {
  const int n = plant_states(), p = low_.size();
  const Matrix all = Matrix::Identity(n + p, n + p + 1), r = all.bottomRows(p);
  // The reservoirs see e, x, r, and the first policy's inputs, in which the limits bend the value.
  Matrix views = Above(Compose(output_, all.topRows(n)) - r, all);
  if (gains.size() > 0) views = Above(views, gains);
  views = Standardised(views, Z);

  // Where the first policy meets the limits, the value grows like the fourth power of its inputs.
  Matrix variables = Whitener(Z, true);
  const int size = n + p;
  for (int i = 0; i < gains.rows(); ++i) {
    const Matrix saturation = gains.row(i) / laws_[i % laws_.size()].slope;
    if (Affine(saturation, Z).cwiseAbs().maxCoeff() > 0.5) variables = Above(variables, saturation);
  }
  const auto basis = [&](int lowest, int degree) {
    std::vector<Term> monomials = Monomials(size, lowest, degree);
    for (int i = size + 1; degree <= lowest + 1 && i <= variables.rows(); ++i) {
      monomials.emplace_back(2 + lowest, i);
      monomials.emplace_back(3 + lowest, i);
    }
    return Basis(variables, monomials, Reservoir(settings.reservoir, views, random));
  };
  Approximation approximation{basis(1, settings.degree), basis(0, settings.actor_degree()),
                              std::nullopt, laws_, beta_};
  if (settings.safeguards) {
    if (RestsAtZero()) approximation.equilibrium = Matrix::Zero(1, size);
    const ReservoirOptions still = {.units = settings.reservoir.units / 8, .spectral_radius = 0};
    const Matrix reference = Standardised(r, Z);
    approximation.baseline.emplace(reference, Monomials(p, 0, settings.degree),
                                   Reservoir(still, reference, random));
  }
  return approximation;
}

}  // namespace flyball
