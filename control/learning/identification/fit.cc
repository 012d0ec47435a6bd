#include "control/learning/identification/fit.h"

#include <algorithm>
#include <cmath>

#include "control/learning/identification/gain.h"
#include "control/learning/identification/lanes.h"
#include "control/learning/identification/loss.h"
#include "control/learning/identification/normal_equations.h"
#include "control/learning/identification/predictor.h"
#include "control/learning/identification/prior.h"
#include "control/runtime/kernels/twin.h"

namespace flyball {
namespace {

constexpr double kStartPrecision = 0.1;
constexpr double kNegligible = 0.1;      // A fall in the cost.
constexpr double kFastestRelief = 0.15;  // The factor on the damping after a perfect step.
constexpr double kRefitWork = 0.2e9;

// Ones, but for the directions of units that have no effect yet. The prior would flatten those.
Vector Restrained(const Model& from) {
  Model model = from;
  model.SetWeights(Vector::Ones(model.size()));
  for (Layer Model::*layer : {&Model::advance, &Model::sense}) {
    for (int j = 0; j < (from.*layer).units(); ++j) {
      if ((from.*layer).O.col(j).isZero(0)) (model.*layer).H.row(j).setZero();
    }
  }
  return model.Weights();
}

// The share of the errors that is enough to estimate the curvature.
double Share(int weights, double errors) { return std::min(1.0, (300 + 6 * weights) / errors); }

double RunWork(const Model& model, int samples) { return samples * (25 + 0.15 * model.size()); }

// A step in a unit's direction bends its contribution in a way that the linearisation misses, and
// that confines plain steps to a narrow, curved valley. This refits the weights in which `moved` is
// linear so that, at the points Z, it does what the linearisation promised.
void Straighten(const Layer& from, const Matrix& Z, Layer& moved) {
  if (from.units() == 0) return;
  Matrix units = Product(from.H, Z), turn = Product(moved.H - from.H, Z);
  for (int i = 0; i < units.size(); ++i) {
    double slope;
    units(i) = fb_twin_unit(units(i), &slope);
    turn(i) *= slope;
  }
  Matrix features(Z.rows() + from.units(), Z.cols());
  features << Z, moved.Units(Z);
  const Matrix shortfall =
      Product(moved.O, units - features.bottomRows(from.units())) + Product(from.O, turn);
  Matrix products = Gram(features);
  products.diagonal().array() += 1e-9 * Z.cols();
  products.diagonal().tail(from.units()).array() += 1e-4 * Z.cols();
  const std::optional<Matrix> fix = SolvePositive(products, ProductTranspose(features, shortfall));
  if (!fix) return;
  moved.L += fix->topRows(Z.rows()).transpose();
  moved.O += fix->bottomRows(from.units()).transpose();
}

class Optimiser {
 public:
  Optimiser(Candidate& candidate, const Criterion& criterion, Trajectory run,
            const Context& context)
      : candidate_(candidate),
        model_(candidate.model),
        data_(criterion.data),
        criterion_(criterion),
        context_(context),
        run_(std::move(run)),
        prior_(model_, run_.states),
        inputs_(data_.Inputs(model_.delay)),
        free_(model_.FreeWeights(candidate.freedom)) {
    Visit();
  }

  void TuneGain(bool keep) {
    candidate_.work +=
        RunWork(model_, data_.size()) *
        flyball::TuneGain(data_, keep, context_, candidate_.disturbance, model_, run_);
  }

  // Takes one step, and returns how far the cost fell.
  double Improve() {
    Linearise();
    const double cost = Cost(model_, run_);
    // With its first state free, an unstable predictor could be balanced to fit the noise.
    const double widest = std::max(model_.PredictorRadius(), 1 + 2.0 / data_.size());
    double& damping = candidate_.damping;
    for (double growth = 3; damping < 1e6; damping *= growth, growth *= 2) {
      std::optional<Step> step = Propose(damping);
      if (!step || (!model_.K.isZero(0) && step->model.PredictorRadius() > widest)) continue;
      if (!candidate_.freedom.unstable && step->model.Radius() >= 1) continue;
      Trajectory run = Predict(step->model, data_, context_);
      candidate_.work += RunWork(model_, data_.size());
      const double fall = cost - Cost(step->model, run);
      if (!(fall > 0)) continue;
      damping *= std::max(kFastestRelief, 1 - std::pow(2 * fall / step->expected_fall - 1, 3));
      damping = std::max(damping, 1e-14);
      model_ = std::move(step->model);
      run_ = std::move(run);
      Visit();
      return fall;
    }
    damping = 1e-2;
    return 0;
  }

  // The score without its charges for weights and first states.
  double LeastScore(const Vector& noise) const {
    const Signals& signals = *data_.signals;
    const double floor = (signals.coverage * (signals.least_error / noise.array()).square()).sum();
    const double misfit =
        Misfit(run_.errors, data_, noise) + data_.size() * (2 * LogSpread(noise, data_) + floor);
    return criterion_.worth * misfit + prior_.Cost(model_.Weights()) / 2 + StructureCharge();
  }

  // Whether the score stays above the rival's even if it falls by so much more.
  bool Hopeless(double fall) const {
    return std::isfinite(candidate_.rival) && LeastScore(noise_) - fall > candidate_.rival;
  }

  // Uses the last step's equations.
  void Score() {
    candidate_.noise = EstimateNoise(run_.errors, data_);
    const std::optional<Reduced> reduced = Reduce(1e-12);
    const std::optional<Matrix> covariance =
        reduced ? SolvePositive(reduced->curvature, Matrix::Identity(free_.size(), free_.size()))
                : std::nullopt;
    double settled = free_.size();
    candidate_.usefulness = Vector::Ones(model_.units());
    if (covariance) {
      // The prior's share in each weight. Rounding can inflate it where the data says nothing.
      const Vector precision = prior_.Precision(model_.Weights())(free_);
      settled -= covariance->diagonal().cwiseProduct(precision).cwiseMin(1).sum();
      if (candidate_.freedom.dynamics) RateUnits(*covariance);
    }
    settled += candidate_.freedom.gain == Gain::kKalman ? 1 + (model_.loads > 0) : 0;
    candidate_.score =
        LeastScore(candidate_.noise) + criterion_.weight_price * settled + StartCharge();
    if (std::isnan(candidate_.score)) candidate_.score = std::numeric_limits<double>::infinity();
  }

 private:
  // The equations for the free weights once each piece's first state is eliminated. That state's
  // step is then its block of `starts` times [−step; 1].
  struct Reduced {
    Matrix curvature;
    Vector descent;
    Matrix starts;
  };
  struct Step {
    Model model;
    double expected_fall;
  };

  // Samples the run, for the model's linearisation.
  void Visit() {
    const int count = std::min(data_.size(), 200);
    std::vector<int> some(count);
    for (int i = 0; i < count; ++i) some[i] = static_cast<std::int64_t>(i) * data_.size() / count;
    model_.visited.resize(model_.advance.L.cols(), count);
    model_.visited << run_.states(Eigen::indexing::all, some), inputs_(Eigen::indexing::all, some),
        Matrix::Ones(1, count);
  }

  double Cost(const Model& model, const Trajectory& run) const {
    return criterion_.worth * Misfit(run.errors, data_, noise_) + prior_.Cost(model.Weights()) +
           kStartPrecision * model.starts.squaredNorm();
  }

  void Linearise() {
    noise_ = EstimateNoise(run_.errors, data_);
    candidate_.history.push_back(std::exp(noise_.array().log().mean()));
    const Dataset weighted{data_.signals, data_.pieces, criterion_.worth * data_.weights};
    equations_ = flyball::Linearise(model_, free_, weighted, run_, noise_,
                                    Share(free_.size(), data_.size() * model_.outputs()), context_);
    const Vector weights = model_.Weights();
    equations_.curvature.diagonal() += prior_.Precision(weights)(free_);
    equations_.descent += Vector(prior_.Descent(weights).cwiseProduct(Restrained(model_)))(free_);
    // Between Levenberg's damping, in the prior's units, and Marquardt's, in the curvature's.
    const Eigen::ArrayXd variance = prior_.variance()(free_);
    const Eigen::ArrayXd root = (equations_.curvature.diagonal().array() * variance).sqrt();
    metric_ = std::exp(root.log().sum() / std::max<int>(1, root.size())) * root / variance;
    for (int i = 0; i < equations_.starts.size(); ++i) {
      equations_.starts[i].curvature.rightCols(model_.states()).diagonal().array() +=
          kStartPrecision;
      equations_.starts[i].descent -= kStartPrecision * model_.starts.col(i);
    }
    candidate_.work += IterationWork(candidate_, data_.size()) - RunWork(model_, data_.size());
  }

  std::optional<Reduced> Reduce(double damping) const {
    const int n = model_.states(), size = free_.size(), pieces = equations_.starts.size();
    Matrix coupling(n * pieces, size + 1), starts(n * pieces, size + 1);
    for (int i = 0; i < pieces; ++i) {
      const NormalEquations::Start& start = equations_.starts[i];
      Matrix own = start.curvature.rightCols(n);
      own.diagonal() *= 1 + damping;
      coupling.block(n * i, 0, n, size) = start.curvature.leftCols(size);
      coupling.block(n * i, size, n, 1) = start.descent;
      const std::optional<Matrix> solved = SolvePositive(own, coupling.middleRows(n * i, n));
      if (!solved) return std::nullopt;
      starts.middleRows(n * i, n) = *solved;
    }
    Reduced reduced{
        TransposeProduct(coupling.leftCols(size), starts.leftCols(size)),
        equations_.descent - TransposeProduct(coupling.leftCols(size), starts.col(size)),
        std::move(starts)};
    reduced.curvature = equations_.curvature - reduced.curvature;
    reduced.curvature.diagonal() += damping * metric_;
    return reduced;
  }

  std::optional<Step> Propose(double damping) const {
    std::optional<Reduced> reduced = Reduce(damping);
    if (!reduced) return std::nullopt;
    const std::optional<Matrix> solved =
        SolvePositive(std::move(reduced->curvature), reduced->descent);
    if (!solved) return std::nullopt;
    const int n = model_.states(), size = free_.size();
    const auto gain = [damping](const Vector& step, const Vector& descent, const Vector& diagonal) {
      return step.dot(descent + damping * diagonal.cwiseProduct(step));
    };
    Vector change = Vector::Zero(model_.size());
    change(free_) = solved->col(0);
    Step step{model_, gain(solved->col(0), equations_.descent, metric_)};
    step.model.SetWeights(model_.Weights() + change);
    if (candidate_.freedom.dynamics) {
      Straighten(model_.advance, model_.visited, step.model.advance);
      Straighten(model_.sense, model_.VisitedStates(), step.model.sense);
    }
    const Vector moves =
        reduced->starts.col(size) - Product(reduced->starts.leftCols(size), *solved);
    for (int i = 0; i < equations_.starts.size(); ++i) {
      const NormalEquations::Start& start = equations_.starts[i];
      step.model.starts.col(i) += moves.segment(n * i, n);
      step.expected_fall +=
          gain(moves.segment(n * i, n), start.descent, start.curvature.rightCols(n).diagonal());
    }
    return step;
  }

  // States, units, delay and instability must each be asked for by the data.
  double StructureCharge() const {
    const bool unstable = model_.Radius() > 1 + 2.0 / data_.size();
    return 10 * model_.states() + criterion_.state_price * data_.size() * model_.own_states() +
           model_.units() + 4 * std::log1p(model_.delay) + (unstable ? 8 : 0);
  }

  // What it costs to find the first states: the log determinants of their curvature. Many pieces
  // count as one, so that they do not weigh on the order.
  double StartCharge() const {
    double sum = 0;
    for (const NormalEquations::Start& start : equations_.starts) {
      const Vector values = DecomposeSymmetric(start.curvature.rightCols(model_.states())).values;
      sum += values.array().max(1).log().sum();
    }
    return sum / equations_.starts.size();
  }

  // Wald's statistic for each unit's output weights.
  void RateUnits(const Matrix& covariance) {
    int at = 0, unit = 0;
    for (const Layer* layer : {&model_.advance, &model_.sense}) {
      at += layer->L.size();
      const int first = std::ranges::lower_bound(free_, at) - free_.begin();
      const int rows = layer == &model_.advance ? model_.own_states() : model_.outputs();
      for (int j = 0; j < layer->units(); ++j) {
        const auto places = Eigen::seqN(first + j, rows, layer->units());
        const Vector weights = layer->O.col(j).head(rows);
        const std::optional<Matrix> solved = SolvePositive(covariance(places, places), weights);
        candidate_.usefulness[unit++] = solved ? weights.dot(solved->col(0)) : 0;
      }
      at += layer->O.size() + layer->H.size();
    }
  }

  Candidate& candidate_;
  Model& model_;
  const Dataset& data_;
  const Criterion& criterion_;
  const Context& context_;
  Trajectory run_;
  const Prior prior_;
  const Matrix inputs_;
  const std::vector<int> free_;
  Vector metric_;  // Of the damping.
  Vector noise_;
  NormalEquations equations_;
};

}  // namespace

double IterationWork(const Candidate& candidate, int samples) {
  const Model& model = candidate.model;
  const int size = model.FreeWeights(candidate.freedom).size();
  const double errors = 1.0 * samples * model.outputs(), rows = Share(size, errors) * errors;
  const double sensitivities = 0.12 * size * Padded(model.states() + model.outputs() + 1);
  return 3 * RunWork(model, samples) + samples * sensitivities + 0.02 * size * size * (rows + size);
}

Candidate Fit(Candidate candidate, const Criterion& criterion, int iterations,
              const Context& context) {
  candidate.work = RunWork(candidate.model, criterion.data.size());
  candidate.score = std::numeric_limits<double>::infinity();
  candidate.converged = true;
  Trajectory run = Predict(candidate.model, criterion.data, context);
  if (!(run.errors.norm() + run.states.norm() < 1e30)) return candidate;

  Optimiser optimiser(candidate, criterion, std::move(run), context);
  // In a large model, a fall that would matter in a small one is lost among the weights.
  const double negligible = std::max(kNegligible, 1e-5 * std::pow(candidate.model.size(), 2));
  int stalls = 0;
  double pace = 0;  // The largest of the recent falls.
  for (int done = 1;; ++done) {
    if (candidate.freedom.gain == Gain::kKalman && done % 3 == 1) {
      const Model& model = candidate.model;
      const bool new_loads = model.loads > 0 && model.K.bottomRows(model.loads).isZero(0);
      optimiser.TuneGain(done > 1 || (model.units() > 0 && !new_loads));
    }
    const double fall = optimiser.Improve();
    stalls = fall < negligible ? stalls + 1 + 2 * (fall == 0) : 0;
    pace = std::max(fall, pace / 4);
    if (done >= iterations || stalls >= 3 || context.stop.stop_requested()) break;
    if (done >= 3 && optimiser.Hopeless(2 * pace * (iterations - done))) break;
  }
  candidate.converged = stalls >= 3;
  optimiser.Score();
  return candidate;
}

Model Refit(const Candidate& best, const Criterion& criterion, int iterations,
            const Context& context) {
  const double affordable = kRefitWork / IterationWork(best, criterion.data.size());
  const int steps = std::clamp<double>(affordable, 2, iterations);
  Candidate refit = best.Changed(best.model);
  refit.damping *= std::pow(kFastestRelief, iterations - steps);
  return Fit(std::move(refit), criterion, steps, context).model;
}

}  // namespace flyball
