#include "control/learning/data/lags.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "control/runtime/twin.h"

namespace flyball {
namespace {

constexpr double kMostProducts = 1e9;  // Wide tables get fewer rows.

// Products of the signals at chosen offsets from each sample, from which any regression among them
// follows. The outputs' offsets come first, then the inputs'.
class Moments {
 public:
  Moments(std::span<const Segment> segments, const std::vector<int>& y_offsets,
          const std::vector<int>& u_offsets)
      : p_(segments[0].y.rows()), m_(segments[0].u.rows()), inputs_from_(p_ * y_offsets.size()) {
    int before = 0, after = 0;
    for (const std::vector<int>& offsets : {y_offsets, u_offsets}) {
      for (const int offset : offsets) {
        before = std::max(before, -offset);
        after = std::max(after, offset);
      }
    }
    int usable = 0;
    for (const Segment& segment : segments) {
      usable += std::max<int>(0, segment.y.cols() - before - after);
    }
    const int width = inputs_from_ + m_ * u_offsets.size();
    rows_ = std::min<int>(usable, std::clamp(kMostProducts / width / width, 1200.0, 6000.0));
    Matrix table(width, rows_);
    std::int64_t seen = 0;
    int row = 0;
    for (const Segment& segment : segments) {
      for (int k = before; k + after < segment.y.cols(); ++k) {
        if (++seen * rows_ / usable == row) continue;
        double* to = table.col(row++).data();
        for (const int offset : y_offsets) to = std::copy_n(&segment.y(0, k + offset), p_, to);
        for (const int offset : u_offsets) to = std::copy_n(&segment.u(0, k + offset), m_, to);
      }
    }
    if (rows_ > 0) table.colwise() -= Vector(table.rowwise().mean());
    products_ = Gram(table);
    products_.diagonal() = products_.diagonal().array() * (1 + 1e-11) + 1e-100;
  }

  int rows() const { return rows_; }
  // The variables at the offsets numbered from `begin` up to `end`.
  std::vector<int> Outputs(int begin, int end) const { return Range(p_ * begin, p_ * end); }
  std::vector<int> Inputs(int begin, int end) const {
    return Range(inputs_from_ + m_ * begin, inputs_from_ + m_ * end);
  }

  // Each target's mean squared residual, corrected for the number of regressors.
  Eigen::ArrayXd Residual(const std::vector<int>& targets, std::vector<int> regressors,
                          const std::vector<int>& more = {}) const {
    regressors.insert(regressors.end(), more.begin(), more.end());
    const Matrix cross = products_(regressors, targets);
    const Eigen::ArrayXd total = products_(targets, targets).diagonal();
    const std::optional<Matrix> weights = SolvePositive(products_(regressors, regressors), cross);
    Eigen::ArrayXd left = total;
    if (weights) left -= cross.cwiseProduct(*weights).colwise().sum().transpose().array();
    return (left.max(0) + 1e-9 * total) / std::max<int>(1, rows_ - regressors.size());
  }

  static std::vector<int> Range(int begin, int end) {
    std::vector<int> range(end - begin);
    std::iota(range.begin(), range.end(), begin);
    return range;
  }

 private:
  int p_, m_, inputs_from_;
  int rows_ = 0;
  Matrix products_;
};

// 0, −1, ..., −count.
std::vector<int> NowAndPast(int count) {
  std::vector<int> offsets = Moments::Range(-count, 1);
  std::ranges::reverse(offsets);
  return offsets;
}

// The length of the segment in which the typical sample lies.
int TypicalLength(std::span<const Segment> segments) {
  double squares = 0, sum = 0;
  for (const Segment& segment : segments) {
    squares += std::pow(segment.y.cols(), 2);
    sum += segment.y.cols();
  }
  return static_cast<int>(squares / std::max(sum, 1.0));
}

int Lags(std::span<const Segment> segments) {
  const int signals = segments[0].u.rows() + segments[0].y.rows();
  return std::clamp(std::min(TypicalLength(segments) / (12 * signals), 64 / signals), 2, 8);
}

}  // namespace

int EstimateDelay(std::span<const Segment> segments) {
  const int m = segments[0].u.rows(), p = segments[0].y.rows(), lags = Lags(segments);
  const int longest = std::min({TypicalLength(segments) / 8, kMaxTwinDelay / m, kMaxTwinDelay - 1});
  const Moments moments(segments, NowAndPast(lags), NowAndPast(longest + lags));
  // Twice the negative log-likelihood with the inputs of delays from `begin` up to `end`.
  const auto misfit = [&](int begin, int end) {
    return moments.rows() * moments
                                .Residual(moments.Outputs(0, 1), moments.Outputs(1, lags + 1),
                                          moments.Inputs(begin + 1, end + 1))
                                .log()
                                .sum();
  };
  const auto doubt = [](int delay) { return 4 * std::log1p(delay); };
  std::vector<double> scores;
  for (int delay = 0; delay <= longest; ++delay) {
    scores.push_back(misfit(delay, delay + lags) + doubt(delay));
  }
  // A periodic input explains as much at many delays, so look near the first that explains most.
  const double enough = std::lerp(misfit(0, 0), std::ranges::min(scores), 0.6);
  const int first =
      std::ranges::find_if(scores, [&](double s) { return s <= enough; }) - scores.begin();
  if (first == scores.size()) return 0;
  scores.resize(std::min<int>(scores.size(), 2 * (first + lags)));
  // The best window covers the response, which may start before it or inside it.
  const int window = std::ranges::min_element(scores) - scores.begin(), end = window + lags;
  const int earliest = std::max(0, window - lags);
  scores.clear();
  for (int delay = earliest; delay < end; ++delay) {
    scores.push_back(misfit(delay, end) + (4 + 3 * m * p) * (end - delay) + doubt(delay));
  }
  return std::min<int>(longest, earliest + std::ranges::min_element(scores) - scores.begin());
}

Vector FeedbackShare(std::span<const Segment> segments) {
  const int lags = Lags(segments);
  const Moments moments(segments, NowAndPast(lags), NowAndPast(3 * lags));
  const std::vector<int> now = moments.Inputs(0, 1), past = moments.Inputs(1, 3 * lags + 1);
  return 1 -
         moments.Residual(now, past, moments.Outputs(0, lags + 1)) / moments.Residual(now, past);
}

Matrix ErrorWithoutInputs(std::span<const Segment> segments, std::span<const int> horizons) {
  const int lags = Lags(segments);
  Matrix errors(horizons.size(), segments[0].y.rows());
  for (int i = 0; i < horizons.size(); ++i) {
    std::vector<int> offsets = NowAndPast(lags);
    offsets.push_back(horizons[i]);
    const Moments moments(segments, offsets, {});
    errors.row(i) =
        moments.Residual(moments.Outputs(lags + 1, lags + 2), moments.Outputs(0, lags + 1));
  }
  return errors;
}

}  // namespace flyball
