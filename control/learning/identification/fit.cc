#include "control/learning/identification/fit.h"

#include <algorithm>
#include <cmath>

#include "control/learning/data/channel.h"
#include "control/learning/identification/predictor.h"

namespace flyball {
namespace {

constexpr double kStartPrecision = 0.1;
constexpr double kRowsPerWeight = 25;
constexpr double kChargePerWeight = 5;
constexpr double kChargePerState = 8;
constexpr double kNegligible = 0.1;  // A fall in the cost.

// A Cauchy prior on each weight. It holds back those that the data hardly needs, yet lets a unit
// grow as sharp as friction demands.
class Prior {
 public:
  // A state's weights are measured against how far it moves in a sample.
  Prior(const Model& model, const Matrix& states) {
    Model centre = model, scale = model;
    centre.SetWeights(Vector::Zero(model.size()));
    centre.advance.L.leftCols(model.states()).setIdentity();
    for (int i = 0; i < model.states(); ++i) {
      const double step = std::max(Spread(Differences(states.row(i))), 1e-6);
      scale.advance.L.row(i).setConstant(3 * step);
      scale.advance.O.row(i).setConstant(1 * step);
    }
    scale.sense.L.setConstant(3);
    scale.sense.O.setConstant(0.5);
    for (Layer* layer : {&scale.advance, &scale.sense}) {
      layer->H.setConstant(0.5);
      layer->H.rightCols(1).setConstant(1.5);
    }
    scale.K.setConstant(3);
    scale.D.setConstant(0.3);
    centre_ = centre.Weights();
    variance_ = scale.Weights().array().square();
  }

  double Cost(const Vector& weights) const {
    return c_ * ((weights - centre_).array().square() / variance_).log1p().sum();
  }
  // Of the parabola that touches the cost from above at these weights.
  Vector Precision(const Vector& weights) const {
    return c_ / (variance_ + (weights - centre_).array().square());
  }
  Vector Descent(const Vector& weights) const {
    return Precision(weights).cwiseProduct(centre_ - weights);
  }

 private:
  double c_ = 2;
  Vector centre_;
  Eigen::ArrayXd variance_;
};

double Misfit(const Matrix& errors, const Vector& weights, const Vector& noise) {
  double sum = 0;
  for (int i = 0; i < errors.rows(); ++i) {
    const Eigen::ArrayXd size = errors.row(i).cwiseAbs() / noise[i];
    sum += (weights.array() * size.min(kOutlier) * (2 * size - size.min(kOutlier))).sum();
  }
  return sum;
}

// The deviations that make the errors most likely under Huber's loss.
Vector EstimateNoise(const Matrix& errors, const Vector& weights, const Vector& least) {
  Vector noise(errors.rows());
  for (int i = 0; i < errors.rows(); ++i) {
    const Eigen::ArrayXd size = errors.row(i).cwiseAbs();
    const Eigen::ArrayXd weighted = size * weights.array() / weights.sum();
    noise[i] = std::numeric_limits<double>::max() / kOutlier;
    for (int pass = 0; pass < 4; ++pass) {
      noise[i] = std::sqrt((weighted * size.min(kOutlier * noise[i])).sum() + least[i] * least[i]);
    }
  }
  return noise;
}

std::vector<int> FreeWeights(Model model, Freedom freedom) {
  model.SetWeights(Vector::Constant(model.size(), freedom.dynamics));
  model.K.setConstant(freedom.gain);
  model.D.setConstant(freedom.feedthrough);
  const Vector marks = model.Weights();
  std::vector<int> free;
  for (int i = 0; i < marks.size(); ++i) {
    if (marks[i] != 0) free.push_back(i);
  }
  return free;
}

double Share(const Model& model, int samples) {
  return std::min(1.0, std::max(kRowsPerWeight * model.size(), 1000.0) / samples / model.outputs());
}

double RunWork(const Model& model, int samples) { return samples * (25 + 0.6 * model.size()); }

class Optimiser {
 public:
  Optimiser(Candidate& candidate, const Criterion& criterion, Trajectory run,
            const Context& context)
      : candidate_(candidate),
        model_(candidate.model),
        data_(criterion.data),
        worth_(criterion.worth),
        context_(context),
        run_(std::move(run)),
        prior_(model_, run_.states),
        free_(FreeWeights(model_, candidate.freedom)) {}

  // Takes one step, and returns how far the cost fell.
  double Improve() {
    Linearise();
    const double cost = Cost(model_, run_);
    double& damping = candidate_.damping;
    for (double growth = 3; damping < 1e6; damping *= growth, growth *= 2) {
      std::optional<Step> step = Propose(damping);
      if (!step) continue;
      Trajectory run = Predict(step->model, data_, context_);
      candidate_.work += RunWork(model_, data_.size());
      const double fall = cost - Cost(step->model, run);
      if (!(fall > 0)) continue;
      damping *= std::max(0.15, 1 - std::pow(2 * fall / step->expected_fall - 1, 3));
      damping = std::max(damping, 1e-14);
      model_ = std::move(step->model);
      run_ = std::move(run);
      return fall;
    }
    damping = 1e-2;
    return 0;
  }

  // Uses the last step's equations.
  void Score() {
    const Vector all = Vector::Ones(data_.size());
    const Vector& noise = candidate_.noise =
        EstimateNoise(run_.errors, all, data_.signals->least_error);
    const std::optional<Reduced> reduced = Reduce(1e-12);
    const std::optional<Matrix> covariance =
        reduced ? SolvePositive(reduced->curvature, Matrix::Identity(free_.size(), free_.size()))
                : std::nullopt;
    double settled = free_.size();
    candidate_.usefulness = Vector::Ones(model_.units());
    if (covariance) {
      settled -= covariance->diagonal().dot(Vector(prior_.Precision(model_.Weights())(free_)));
      if (candidate_.freedom.dynamics) RateUnits(*covariance);
    }
    const double floor = (data_.signals->least_error.array() / noise.array()).square().sum();
    candidate_.score = worth_ * (Misfit(run_.errors, all, noise) +
                                 data_.size() * (2 * noise.array().log().sum() + floor)) +
                       kChargePerWeight * settled + kChargePerState * model_.states();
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

  double Cost(const Model& model, const Trajectory& run) const {
    return worth_ * Misfit(run.errors, data_.weights, noise_) + prior_.Cost(model.Weights()) +
           kStartPrecision * model.starts.squaredNorm();
  }

  void Linearise() {
    noise_ = EstimateNoise(run_.errors, data_.weights, data_.signals->least_error);
    const Dataset weighted{data_.signals, data_.pieces, worth_ * data_.weights};
    equations_ =
        flyball::Linearise(model_, weighted, noise_, Share(model_, data_.size()), context_);
    const Vector weights = model_.Weights();
    equations_.curvature.diagonal() += prior_.Precision(weights);
    equations_.descent += prior_.Descent(weights);
    for (int i = 0; i < equations_.starts.size(); ++i) {
      equations_.starts[i].curvature.rightCols(model_.states()).diagonal().array() +=
          kStartPrecision;
      equations_.starts[i].descent -= kStartPrecision * model_.starts.col(i);
    }
    candidate_.work += IterationWork(model_, data_.size()) - RunWork(model_, data_.size());
  }

  std::optional<Reduced> Reduce(double damping) const {
    const int n = model_.states(), size = free_.size(), pieces = equations_.starts.size();
    Matrix coupling(n * pieces, size + 1), starts(n * pieces, size + 1);
    for (int i = 0; i < pieces; ++i) {
      const NormalEquations::Start& start = equations_.starts[i];
      Matrix own = start.curvature.rightCols(n);
      own.diagonal() *= 1 + damping;
      coupling.block(n * i, 0, n, size) = start.curvature(Eigen::all, free_);
      coupling.block(n * i, size, n, 1) = start.descent;
      const std::optional<Matrix> solved = SolvePositive(own, coupling.middleRows(n * i, n));
      if (!solved) return std::nullopt;
      starts.middleRows(n * i, n) = *solved;
    }
    const Matrix taken = TransposeProduct(coupling.leftCols(size), starts);
    Reduced reduced{equations_.curvature(free_, free_), equations_.descent(free_),
                    std::move(starts)};
    reduced.curvature.diagonal() *= 1 + damping;
    reduced.curvature -= taken.leftCols(size);
    reduced.descent -= taken.col(size);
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
    Step step{model_, gain(change, equations_.descent, equations_.curvature.diagonal())};
    step.model.SetWeights(model_.Weights() + change);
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

  // Wald's statistic for each unit's output weights.
  void RateUnits(const Matrix& covariance) {
    int at = 0, unit = 0;
    for (const Layer* layer : {&model_.advance, &model_.sense}) {
      at += layer->L.size();
      for (int j = 0; j < layer->units(); ++j) {
        const auto places = Eigen::seqN(at + j, layer->O.rows(), layer->units());
        const Vector weights = layer->O.col(j);
        const std::optional<Matrix> solved = SolvePositive(covariance(places, places), weights);
        candidate_.usefulness[unit++] = solved ? weights.dot(solved->col(0)) : 0;
      }
      at += layer->O.size() + layer->H.size();
    }
  }

  Candidate& candidate_;
  Model& model_;
  const Dataset& data_;
  const double worth_;
  const Context& context_;
  Trajectory run_;
  const Prior prior_;
  const std::vector<int> free_;
  Vector noise_;
  NormalEquations equations_;
};

}  // namespace

double IterationWork(const Model& model, int samples) {
  const double n = model.states(), p = model.outputs(), size = model.size() + n;
  const double propagation = 0.08 * size * (n * n + 2 * n * p + 2 * p);
  const double products = 0.025 * size * size * p * Share(model, samples);
  return 3 * RunWork(model, samples) + samples * (propagation + products) +
         0.02 * std::pow(size, 3);
}

Candidate Fit(Candidate candidate, const Criterion& criterion, int iterations,
              const Context& context) {
  candidate.work = RunWork(candidate.model, criterion.data.size());
  candidate.score = std::numeric_limits<double>::infinity();
  candidate.converged = true;
  Trajectory run = Predict(candidate.model, criterion.data, context);
  if (!(run.errors.norm() + run.states.norm() < 1e30)) return candidate;

  Optimiser optimiser(candidate, criterion, std::move(run), context);
  int stalls = 0;
  do {
    const double fall = optimiser.Improve();
    stalls = fall < kNegligible ? stalls + 1 + 2 * (fall == 0) : 0;
  } while (--iterations > 0 && stalls < 3 && !context.stop.stop_requested());
  candidate.converged = stalls >= 3;
  optimiser.Score();
  return candidate;
}

}  // namespace flyball
