#include "control/runtime/excitation/lag_model.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "control/runtime/kernels/common.h"

namespace flyball {
namespace {

constexpr double kLags[] = {1, 2, 4, 8, 14, 24, 40, 64, 110, 200, 400, 1000, 4000, 30000};
constexpr int kDelays[] = {0, 1, 2, 4, 7, 11, 17, 26, 40, 60, 90, 140, 220};
constexpr int kHistory = 256;
constexpr double kRetention = 1 - 1.0 / 20000;
constexpr double kRidge = 1e-5;
constexpr int kSolvingBudget = 2500;  // Multiplications per sample.

// One sample of a mass on a spring whose other end is at `drive`.
void Oscillate(double omega, double damping, double drive, double& position, double& speed) {
  speed = (speed + omega * omega * (drive - position)) / (1 + 2 * damping * omega);
  position += speed;
}

}  // namespace

LagModel::LagModel(int inputs, int outputs)
    : inputs_(inputs),
      outputs_(outputs),
      width_(inputs + 2),
      fits_(outputs),
      history_(kHistory * inputs),
      first_u_(inputs),
      first_y_(outputs),
      y_(outputs),
      scratch_(width_ * width_) {
  for (const int delay : kDelays) {
    for (const double lag : kLags) {
      if (delay < 12 * lag) candidates_.push_back({lag, delay});
    }
  }
  // The sharper a resonance, the finer the grid that it needs.
  for (const double damping : {0.3, 0.12, 0.04}) {
    for (double half_period = 2.5; half_period < 200; half_period *= 1.05 + damping) {
      for (const int delay : {0, 3, 8, 16}) candidates_.push_back({half_period, delay, damping});
    }
  }
  Reset();
}

void LagModel::Reset() noexcept {
  for (Candidate& candidate : candidates_) {
    candidate.regressors.assign(width_, 0);
    candidate.regressors.back() = 1;
    candidate.ahead = candidate.regressors;
    candidate.speeds.assign(width_, 0);
    candidate.gram.assign(width_ * width_, 0);
    candidate.cross.assign(width_ * outputs_, 0);
    candidate.weights.assign(width_ * outputs_, 0);
    candidate.loss.assign(outputs_, INFINITY);
  }
  std::ranges::fill(fits_, Fit());
  std::ranges::fill(history_, 0.0);
  samples_ = next_to_solve_ = 0;
  count_ = 0;
}

std::span<double> LagModel::InputsBefore(int samples) noexcept {
  return std::span(history_).subspan((samples_ + kHistory - samples) % kHistory * inputs_, inputs_);
}

void LagModel::Update(std::span<const double> u, std::span<const double> y) noexcept {
  if (samples_++ == 0) {
    std::ranges::copy(u, first_u_.begin());
    std::ranges::copy(y, first_y_.begin());
  }
  count_ = kRetention * count_ + 1;
  for (int i = 0; i < inputs_; ++i) InputsBefore(0)[i] = u[i] - first_u_[i];
  for (int j = 0; j < outputs_; ++j) {
    y_[j] = y[j] - first_y_[j];
    fits_[j].sum = kRetention * fits_[j].sum + y_[j];
    fits_[j].squares = kRetention * fits_[j].squares + y_[j] * y_[j];
  }
  for (Candidate& candidate : candidates_) {
    Advance(candidate);
    Accumulate(candidate);
  }

  const int all = candidates_.size();
  for (int n = std::clamp(kSolvingBudget / (width_ * width_ * (width_ + outputs_)), 1, all); n > 0;
       --n) {
    Solve(candidates_[next_to_solve_]);
    next_to_solve_ = (next_to_solve_ + 1) % all;
  }
  for (int j = 0; j < outputs_; ++j) Choose(j);
}

void LagModel::Advance(Candidate& candidate) noexcept {
  const double rate = 1 / candidate.lag;
  std::vector<double>& x = candidate.regressors;
  std::vector<double>& ahead = candidate.ahead;
  const std::span<const double> delayed = InputsBefore(candidate.delay), latest = InputsBefore(0);
  if (candidate.damping < 1) {
    for (int i = 0; i <= inputs_; ++i) {
      Oscillate(std::numbers::pi * rate, candidate.damping, i < inputs_ ? delayed[i] : 1, x[i],
                candidate.speeds[i]);
      ahead[i] = i < inputs_ ? latest[i] : 1;
    }
    return;
  }
  for (int i = 0; i < inputs_; ++i) {
    x[i] += rate * (delayed[i] - x[i]);
    ahead[i] += rate * (latest[i] - ahead[i]);
  }
  x[inputs_] += rate * (1 - x[inputs_]);
  if (samples_ == 1) ahead[inputs_] = 1 - std::pow(1 - rate, candidate.delay);
  ahead[inputs_] += rate * (1 - ahead[inputs_]);
}

void LagModel::Accumulate(Candidate& candidate) noexcept {
  const std::vector<double>& x = candidate.regressors;
  const auto accumulate = [](double* sums, double factor, std::span<const double> terms) {
    for (const double term : terms) *sums = kRetention * *sums + factor * term, ++sums;
  };
  for (int i = 0; i < width_; ++i) {
    accumulate(&candidate.gram[i * width_], x[i], x);
    accumulate(&candidate.cross[i * outputs_], x[i], y_);
  }
}

void LagModel::Solve(Candidate& candidate) noexcept {
  scratch_ = candidate.gram;
  candidate.weights = candidate.cross;
  // A long lag needs a large gain for the same effect, so the ridge acts on the effect.
  const double ridge = kRidge / std::pow(1 + candidate.lag / 64, 2);
  for (int i = 0; i < width_; ++i) scratch_[i * width_ + i] += ridge;
  const bool solved = fb_solve(scratch_.data(), candidate.weights.data(), width_, outputs_);
  for (int j = 0; j < outputs_; ++j) {
    double error = fits_[j].squares;
    for (int i = 0; i < width_; ++i) {
      error -= candidate.weights[i * outputs_ + j] * candidate.cross[i * outputs_ + j];
    }
    candidate.loss[j] = solved ? error / count_ : INFINITY;
  }
}

void LagModel::Choose(int output) noexcept {
  Fit& fit = fits_[output];
  // Until it has swung back, a resonance may only be imitating a slower rig. It counts after one
  // period if it fits twice as well, and like any other after two.
  const auto score = [&](const Candidate& candidate) -> double {
    const double age = samples_ - 1.4 * candidate.delay;
    const double period = candidate.damping < 1 ? 2 * candidate.lag : 0;
    return age <= period ? INFINITY : candidate.loss[output] * (age <= 2 * period ? 2 : 1);
  };
  double least = INFINITY, least_ringing = INFINITY;
  for (int c = 0; c < candidates_.size(); ++c) {
    if (candidates_[c].damping < 1 && candidates_[c].loss[output] < least_ringing) {
      least_ringing = candidates_[c].loss[output];
      fit.resonance = c;
    }
    if (const double loss = score(candidates_[c]); loss < least) {
      least = loss;
      fit.candidate = c;
    }
  }
  const Candidate& best = candidates_[fit.candidate];
  const double mean = fit.sum / count_;
  fit.trusted =
      samples_ > 4 * width_ && best.loss[output] < 0.3 * (fit.squares / count_ - mean * mean);
}

double LagModel::Gain(int output, int input, double samples) const noexcept {
  const Candidate& best = candidates_[fits_[output].candidate];
  const double gain = best.weights[input * outputs_ + output];
  return best.damping < 1 ? gain : gain * (1 - std::pow(1 - 1 / best.lag, samples));
}

std::optional<Oscillation> LagModel::SuspectedOscillation(int output) noexcept {
  const Fit& fit = fits_[output];
  const Candidate& best = candidates_[fit.resonance];
  if (!fit.trusted || best.damping >= 1 ||
      best.loss[output] > 2 * candidates_[fit.candidate].loss[output])
    return std::nullopt;
  const std::span<double> gains = std::span(scratch_).first(inputs_ + 1);
  double position = 0, speed = 0;
  for (int i = 0; i <= inputs_; ++i) {
    gains[i] = best.weights[i * outputs_ + output];
    position += gains[i] * best.regressors[i];
    speed += gains[i] * best.speeds[i];
  }
  const double anchor = first_y_[output] + y_[output] - position;
  const double omega = std::numbers::pi / best.lag;
  for (int age = best.delay - 1; age >= 0; --age) {
    const double drive = gains[inputs_] + fb_dot(gains.data(), InputsBefore(age).data(), inputs_);
    Oscillate(omega, best.damping, drive, position, speed);
  }
  const double rest = anchor + gains[inputs_] - fb_dot(gains.data(), first_u_.data(), inputs_);
  return Oscillation{anchor + position, speed / omega, rest, gains.first(inputs_)};
}

double LagModel::Drift(int output, double samples) const noexcept {
  const Candidate& best = candidates_[fits_[output].candidate];
  double y = first_y_[output];
  for (int i = 0; i < width_; ++i) y += best.weights[i * outputs_ + output] * best.ahead[i];
  y += Gain(output, inputs_, samples) * (1 - best.ahead[inputs_]);
  for (int i = 0; i < inputs_; ++i) y -= Gain(output, i, samples) * (first_u_[i] + best.ahead[i]);
  return y;
}

}  // namespace flyball
