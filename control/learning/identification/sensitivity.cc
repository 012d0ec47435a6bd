#include "control/learning/identification/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "control/learning/identification/loss.h"
#include "control/learning/numerics/vectorised.h"

namespace flyball {
namespace {

constexpr int kLongestBlock = 24;

// More lanes make the backward pass dearer, and the leaps fewer.
int ChooseLanes(int n, int p, double share) {
  return Padded(n + 1 + std::max<int>(p, 0.5 * n * std::sqrt(p * share)));
}

}  // namespace

Sensitivity::Sensitivity(const Model& model, const std::vector<int>& free, const Signals& signals,
                         const Vector& noise, double share)
    : network_(model),
      signals_(signals),
      noise_(noise),
      share_(share),
      sums_(network_.n + network_.p + network_.units),
      lanes_(ChooseLanes(network_.n, network_.p, share)),
      free_(free.size()),
      gain_(-model.K),
      x_(Padded(network_.n)),
      records_(kLongestBlock * network_.record_size),
      adjoints_((kLongestBlock + 1) * sums_ * kLanes),
      before_(variables() * lanes_),
      after_(variables() * lanes_),
      pulls_(kLongestBlock * network_.p),
      waits_(network_.p) {
  const int n = network_.n, p = network_.p, units = network_.units, width = network_.units_at;
  const Eigen::Map<const Matrix> M(network_.M.data(), Padded(n + p), width + units);
  const Eigen::Map<const Matrix> H(network_.H.data(), Padded(units), width);
  from_units_ = M.topRightCorner(n + p, units);
  from_states_.resize(sums_, n);
  from_states_ << M.topLeftCorner(n + p, n), H.topLeftCorner(units, n);
  ListFans(model, free);
}

void Sensitivity::ListFans(const Model& model, const std::vector<int>& free) {
  const int n = network_.n, m = network_.m, p = network_.p, width = network_.units_at;
  const int h = model.advance.units(), g = model.sense.units();
  std::vector<Fan> all;  // In the order of Model::Weights.
  // A matrix whose rows feed the sums from `first` on, and whose columns read runs of values.
  const auto add = [&](int first, int rows, std::initializer_list<std::pair<int, int>> runs) {
    for (int sum = first; sum < first + rows; ++sum) {
      for (const auto& [value, count] : runs) {
        for (int i = 0; i < count; ++i) all.push_back({.value = value + i, .sum = sum});
      }
    }
  };
  add(0, n, {{0, width}});
  add(0, n, {{width, h}});
  add(n + p, h, {{0, width}});
  add(n, p, {{0, n}, {n + m, 1}});
  add(n, p, {{width + h, g}});
  add(n + p + h, g, {{0, n}, {n + m, 1}});
  add(0, n, {{network_.errors_at, p}});
  add(n, p, {{n, m}});
  for (int i = 0; i < free.size(); ++i) {
    const Fan& one = all[free[i]];
    if (i > 0 && one.sum == fans_.back().sum && one.value == all[free[i - 1]].value + 1) {
      ++fans_.back().count;
    } else {
      fans_.push_back({i, 1, one.value, one.sum});
    }
  }
}

// Runs the model from step `from` until the lanes are taken, and returns how many steps it made.
inline int Sensitivity::Record(const Stretch& stretch, int from) {
  const int p = network_.p;
  questions_.clear();
  int steps = 0, lane = network_.n + 1;
  for (; steps < kLongestBlock && from + steps < stretch.piece.size(); ++steps) {
    const int at = from + steps;
    const double weight = stretch.weights[at];
    // An output that is seldom read gets as many rows as the others, if it can.
    const auto chance_of = [&](int i) {
      return at < stretch.settling ? 1 : std::min(1.0, share_ / signals_.coverage[i]);
    };
    const auto due = [&](int i) {
      return weight > 0 && (chance_of(i) == 1 || waits_[i] < chance_of(i));
    };
    if (lane + std::ranges::count_if(std::views::iota(0, p), due) > lanes_) break;
    double* record = records_.data() + steps * network_.record_size;
    network_.Step(signals_, stretch.piece, stretch.piece.begin + at, x_.data(), record);
    for (int i = 0; i < p; ++i) {
      const double error = record[network_.errors_at + i], chance = chance_of(i);
      const double deviation = noise_[i] / stretch.piece.magnification;
      const double precision =
          weight / (deviation * std::max(deviation, std::abs(error) * (1 / kOutlier)));
      pulls_[steps * p + i] = precision * error;
      if (due(i)) {
        if (error != 0) questions_.push_back({steps, i, lane++, std::sqrt(precision / chance)});
        // Nearly even gaps sample a smooth J better than chance does, and even ones could alias.
        if (chance < 1) waits_[i] += random_.Uniform(0.5, 1.5);
      }
      if (weight > 0 && chance < 1) waits_[i] -= chance;
    }
  }
  return steps;
}

// Step t's adjoints are in row t + 1, and row 0 gets those of the block's first state.
inline void Sensitivity::PassBack(int steps, int first_lane) {
  const int n = network_.n, p = network_.p, units = network_.units;
  const auto mine = [&](int lane) { return first_lane <= lane && lane < first_lane + kLanes; };
  const std::ptrdiff_t row = sums_ * kLanes;
  double* states = adjoints_.data() + steps * row;
  std::fill_n(states, n * kLanes, 0.0);
  for (int i = first_lane; i < n && mine(i); ++i) states[i * kLanes + i - first_lane] = 1;
  auto question = questions_.rbegin();
  for (int t = steps - 1; t >= 0; --t, states -= row) {
    const double* record = records_.data() + t * network_.record_size;
    double *outputs = states + n * kLanes, *hidden = outputs + p * kLanes;
    SumManyLanes(p, outputs, kLanes, {network_.corrected ? n : 0, gain_.data(), p, states, kLanes});
    const auto ask = [&](int output, int lane, double scale) {
      const double pick[2 * kLanes] = {0, 0, 0, 0, 0, 0, 0, 1};
      SumLanes<1, true>(outputs + output * kLanes, 0,
                        {1, &scale, 0, pick + (kLanes - 1 - (lane - first_lane)), 0});
    };
    for (int i = 0; i < p; ++i) {
      if (record[network_.errors_at + i] == 0) std::fill_n(outputs + i * kLanes, kLanes, 0.0);
      if (mine(n)) ask(i, n, pulls_[t * p + i]);
    }
    for (; question != questions_.rend() && question->step == t; ++question) {
      if (mine(question->lane)) ask(question->output, question->lane, question->scale);
    }
    SumManyLanes(units, hidden, kLanes, {n + p, from_units_.data(), units, states, kLanes});
    for (int j = 0; j < units; ++j) {
      const double slope = record[network_.slopes_at + j];
      for (int l = 0; l < kLanes; ++l) hidden[j * kLanes + l] *= slope;
    }
    SumManyLanes(n, states - row, kLanes, {sums_, from_states_.data(), n, states, kLanes});
  }
}

inline void Sensitivity::Answer(int steps, int first_lane) {
  const int n = network_.n;
  double *adjoints = adjoints_.data(), *answers = after_.data() + first_lane;
  // The loss so far carries over, like one more state.
  for (int l = 0; l < kLanes; ++l) adjoints[n * kLanes + l] = first_lane + l == n;
  SumManyLanes(variables(), answers, lanes_, {n + 1, before_.data(), 1, adjoints, kLanes, lanes_});
  for (const Fan& fan : fans_) {
    SumManyLanes<true>(fan.count, answers + fan.weight * lanes_, lanes_,
                       {steps, records_.data() + fan.value, network_.record_size,
                        adjoints + (sums_ + fan.sum) * kLanes, sums_ * kLanes});
  }
}

FLYBALL_VECTORISED void Sensitivity::Leap(const Stretch& stretch,
                                          absl::FunctionRef<double*()> next_row) {
  const int count = variables(), n = network_.n, lanes = lanes_;
  for (int from = 0, steps = 0; from < stretch.piece.size(); from += steps) {
    steps = Record(stretch, from);
    for (int lane = 0; lane < n + 1 + questions_.size(); lane += kLanes) {
      PassBack(steps, lane);
      Answer(steps, lane);
    }
    std::swap(before_, after_);
    double* answers = before_.data();
    for (const Question& question : questions_) {
      double* row = next_row();
      for (int i = 0; i < count; ++i) row[i] = answers[i * lanes + question.lane];
    }
    // The first state's influence dies away, and subnormal numbers are slow.
    for (int i = free_ * lanes; i < count * lanes; i += kLanes) {
      for (int l = 0; l < kLanes; ++l) {
        answers[i + l] = std::abs(answers[i + l]) < 1e-60 ? 0 : answers[i + l];
      }
    }
  }
}

Matrix Sensitivity::Differentiate(const Stretch& stretch, absl::FunctionRef<double*()> next_row) {
  const int n = network_.n;
  const auto answers = [&] { return Eigen::Map<Matrix>(before_.data(), lanes_, variables()); };
  answers().setZero();
  answers().topRightCorner(n, n).setIdentity();
  std::copy_n(stretch.first_state, n, x_.data());
  random_ = Random(stretch.piece.begin);
  for (double& wait : waits_) wait = random_.Uniform();
  Leap(stretch, next_row);
  return answers().topRows(n + 1);
}

}  // namespace flyball
