#include "control/learning/data/lags.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include "control/learning/numerics/parallel.h"
#include "control/runtime/twin.h"

namespace flyball {
namespace {

constexpr int kMostRows = 6000;

// A sample of a recording, around which regressions look.
struct Row {
  const Segment* segment;
  int k;
};

// At most `most`, evenly spread among those that have so many samples before and after them.
std::vector<Row> ChooseRows(std::span<const Segment> segments, int before, int after, int most) {
  const auto usable = [&](const Segment& one) {
    return std::max<int>(0, one.y.cols() - before - after);
  };
  std::int64_t total = 0, passed = 0;
  for (const Segment& segment : segments) total += usable(segment);
  const std::int64_t count = std::min<std::int64_t>(total, most);
  std::vector<Row> rows;
  const Segment* segment = segments.data();
  for (int i = 0; i < count; ++i) {
    const std::int64_t place = ((i + 1) * total - 1) / count;
    while (place - passed >= usable(*segment)) passed += usable(*segment++);
    rows.push_back({segment, static_cast<int>(before + place - passed)});
  }
  return rows;
}

// Products of the signals at chosen offsets from each row, from which any regression among them
// follows. The outputs' offsets come first, then the inputs'.
class Moments {
 public:
  Moments(const Segment& like, std::span<const Row> rows, const std::vector<int>& y_offsets,
          const std::vector<int>& u_offsets)
      : p_(like.y.rows()),
        m_(like.u.rows()),
        inputs_from_(p_ * y_offsets.size()),
        rows_(rows.size()) {
    Matrix table(inputs_from_ + m_ * u_offsets.size(), rows_);
    double* to = table.data();
    for (const auto& [segment, k] : rows) {
      for (const int offset : y_offsets) {
        for (int i = 0; i < p_; ++i) *to++ = segment->y(i, k + offset);
      }
      for (const int offset : u_offsets) {
        for (int i = 0; i < m_; ++i) *to++ = segment->u(i, k + offset);
      }
    }
    if (rows_ > 0) table.colwise() -= Vector(Product(table, Vector::Constant(rows_, 1.0 / rows_)));
    products_ = Gram(table);
    products_.diagonal() = products_.diagonal().array() * (1 + 1e-11) + 1e-100;
  }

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
  int p_, m_, inputs_from_, rows_;
  Matrix products_;
};

// −first, ..., −last.
std::vector<int> Past(int first, int last) {
  std::vector<int> offsets = Moments::Range(-last, 1 - first);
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

// Regressions of the outputs on their own past and on inputs with delays from `first` up to `last`.
class DelayFit {
 public:
  DelayFit(const Segment& like, std::span<const Row> rows, int lags, int first, int last)
      : moments_(like, rows, Past(0, lags), Past(first + 1, last)),
        rows_(rows.size()),
        lags_(lags),
        first_(first) {}

  // Twice the negative log-likelihood with the delays from `begin` up to `end`, and a charge for
  // starting late.
  double Score(int begin, int end) const {
    const Eigen::ArrayXd errors =
        moments_.Residual(moments_.Outputs(0, 1), moments_.Outputs(1, lags_ + 1),
                          moments_.Inputs(begin - first_, end - first_));
    return rows_ * errors.log().sum() + 4 * std::log1p(begin);
  }

 private:
  Moments moments_;
  int rows_, lags_, first_;
};

// For each delay up to `longest`, the score of the window of `lags` delays that starts there. Of
// the late ones, which overlap widely, only some are tried.
std::vector<double> ScoreWindows(const Segment& like, std::span<const Row> rows, int lags,
                                 int longest) {
  std::vector<double> scores(longest + 1, std::numeric_limits<double>::infinity());
  const int group = 2 * lags;
  ParallelFor({}, longest / group + 1, [&](int i) {
    const int step = i < 3 ? 1 : lags / 2, first = i * group;
    const int last = std::min(first + group - step, longest);
    const DelayFit fit(like, rows, lags, first, last + lags);
    for (int delay = first; delay <= last; delay += step)
      scores[delay] = fit.Score(delay, delay + lags);
  });
  return scores;
}

}  // namespace

int EstimateDelay(std::span<const Segment> segments) {
  const Segment& like = segments[0];
  const int m = like.u.rows(), p = like.y.rows(), lags = Lags(segments);
  const int longest = std::min({TypicalLength(segments) / 8, kMaxTwinDelay / m, kMaxTwinDelay - 1});
  // The more delays there are to try, the fewer rows.
  const int width = p * (lags + 1) + m * (longest + lags + 1);
  const std::vector<Row> rows = ChooseRows(
      segments, longest + lags, 0, std::clamp<double>(1e9 / std::pow(width, 2), 1200, kMostRows));
  std::vector<double> scores = ScoreWindows(like, rows, lags, longest);
  // A periodic input explains as much at many delays, so look near the first that explains most.
  const double enough =
      std::lerp(DelayFit(like, rows, lags, 0, 0).Score(0, 0), std::ranges::min(scores), 0.6);
  const int first =
      std::ranges::find_if(scores, [&](double s) { return s <= enough; }) - scores.begin();
  if (first == scores.size()) return 0;
  scores.resize(std::min<int>(scores.size(), 2 * (first + lags)));
  // The best window covers the response, which may start before it or inside it.
  const int window = std::ranges::min_element(scores) - scores.begin(), end = window + lags;
  const int earliest = std::max(0, window - lags);
  const DelayFit fit(like, rows, lags, earliest, end);
  scores.clear();
  for (int delay = earliest; delay < end; ++delay) {
    scores.push_back(fit.Score(delay, end) + (4 + 3 * m * p) * (end - delay));
  }
  return std::min<int>(longest, earliest + std::ranges::min_element(scores) - scores.begin());
}

Vector FeedbackShare(std::span<const Segment> segments) {
  const int lags = Lags(segments);
  const Moments moments(segments[0], ChooseRows(segments, 3 * lags, 0, kMostRows / 2),
                        Past(0, lags), Past(0, 3 * lags));
  const std::vector<int> now = moments.Inputs(0, 1), past = moments.Inputs(1, 3 * lags + 1);
  return 1 -
         moments.Residual(now, past, moments.Outputs(0, lags + 1)) / moments.Residual(now, past);
}

Matrix ErrorWithoutInputs(std::span<const Segment> segments, std::span<const int> horizons) {
  const int lags = Lags(segments);
  Matrix errors(horizons.size(), segments[0].y.rows());
  for (int i = 0; i < horizons.size(); ++i) {
    std::vector<int> offsets = Past(0, lags);
    offsets.push_back(horizons[i]);
    const Moments moments(segments[0], ChooseRows(segments, lags, horizons[i], kMostRows), offsets,
                          {});
    errors.row(i) =
        moments.Residual(moments.Outputs(lags + 1, lags + 2), moments.Outputs(0, lags + 1));
  }
  return errors;
}

}  // namespace flyball
