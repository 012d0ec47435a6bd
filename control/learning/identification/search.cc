#include "control/learning/identification/search.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <numeric>

#include "control/learning/identification/reshape.h"
#include "control/learning/identification/subspace.h"
#include "control/learning/numerics/parallel.h"
#include "control/runtime/twin.h"

namespace flyball {
namespace {

constexpr int kMostUnits = 32;
constexpr double kIdle = 0.05;   // A unit's usefulness.
constexpr double kRealGain = 3;  // In the score.
constexpr double kNearMiss = 15;

void Rank(std::vector<Candidate>& candidates) {
  std::erase_if(candidates, [](const Candidate& one) { return !std::isfinite(one.score); });
  std::ranges::stable_sort(candidates, {}, &Candidate::score);
}

int MostStates(const Model& model) { return std::min(6 + 3 * model.outputs(), kMaxTwinStates); }

// Removes `count` units, but no more than half of them.
Model RemoveLeastUseful(const Candidate& from, int count, const Dataset& data) {
  Model model = from.model;
  std::vector<double> usefulness(from.usefulness.begin(), from.usefulness.end());
  for (int i = 0; i < std::min(count, (from.model.units() + 1) / 2); ++i) {
    const auto least = std::ranges::min_element(usefulness);
    model = RemoveUnit(std::move(model), least - usefulness.begin(), data);
    usefulness.erase(least);
  }
  return model;
}

}  // namespace

enum class Search::Move {
  kContinue,
  kDropGain,
  kTurnUnits,
  kShortenDelay,
  kAddUnits,
  kRemoveState,
  kAddFastState,
  kAddSenseUnits,
  kRemoveUnit,
  kLengthenDelay,
  kAddSlowState,
  kWidenGain,
  kCount,
};

bool Search::Exhausted(double share) const {
  return spent_ > share * budget_ ||
         !context_.Checkpoint("fitting the twin", std::min(1.0, spent_ / budget_)).ok();
}

void Search::FitEach(std::vector<Candidate>& candidates, int iterations) {
  ParallelFor(context_, candidates.size(), [&](int i) {
    Candidate& candidate = candidates[i];
    candidate.model = Standardise(std::move(candidate.model), criterion_.data);
    candidate = Fit(std::move(candidate), criterion_, iterations, context_);
    // A free K that leaves the predictor a memory as long as the data is standing in for a trend.
    if (candidate.freedom.gain == Gain::kFree &&
        candidate.model.PredictorRadius() > 1 - 4.0 / criterion_.data.LongestPiece()) {
      candidate.score = std::numeric_limits<double>::infinity();
    }
  });
  for (const Candidate& candidate : candidates) spent_ += candidate.work;
}

std::vector<Candidate> Search::FitAll(std::vector<Candidate> candidates, int iterations) {
  FitEach(candidates, iterations);
  Rank(candidates);
  return candidates;
}

bool Search::Dear(const Candidate& candidate, int iterations) const {
  return iterations * IterationWork(candidate, criterion_.data.size()) > budget_;
}

std::vector<Candidate> Search::Screen(std::vector<Candidate> candidates, double bar) {
  candidates = FitAll(std::move(candidates), 4);
  candidates.resize(!candidates.empty() && candidates[0].score < bar ? 1 : 0);
  return candidates;
}

std::vector<Candidate> Search::FitLinear(int delay) {
  std::vector<Subspace> subspaces = {{criterion_.data, delay}};
  if (delay > 0) subspaces.emplace_back(criterion_.data, delay - 1 - delay / 8);
  if (delay > 1) subspaces.emplace_back(criterion_.data, 0);
  const Signals& signals = *criterion_.data.signals;
  std::vector<Candidate> found;
  const int fewest = std::min(signals.u.rows(), signals.y.rows());
  double best = std::numeric_limits<double>::infinity();
  for (int n = fewest, misses = 0; misses < 2 && n <= subspaces[0].most_states();
       n += std::max(1 + n / 6, fewest / 2)) {
    std::vector<Candidate> starts;
    for (const Subspace& subspace : subspaces) starts.push_back({subspace.Reduce(n)});
    if (n > MostStates(starts[0].model)) break;
    if (!found.empty() && Dear(starts[0], 100)) {
      starts = Screen(std::move(starts), best);
      if (starts.empty()) break;
    } else if (!found.empty()) {
      Model grown = found.back().model;
      while (grown.states() < n) grown = AddState(grown, 0.6, random_);
      starts.push_back(found.back().Changed(grown));
    }
    const std::vector<Candidate> fitted = FitAll(std::move(starts), 10);
    if (fitted.empty()) continue;
    found.push_back(fitted[0]);
    misses = fitted[0].score < best - kRealGain ? 0 : misses + 1;
    best = std::min(best, fitted[0].score);
    if (Exhausted(misses > 0 ? 0.3 : 1)) break;
  }
  Rank(found);
  return found;
}

std::vector<Candidate> Search::Race(const std::vector<Candidate>& linear) {
  // A linear model spends states on imitating curvature, so lower orders race too.
  std::vector<Candidate> field;
  for (const Candidate& candidate : linear) {
    if (candidate.model.states() <= linear[0].model.states()) field.push_back(candidate);
  }
  for (Candidate& entrant : field) {
    const Model& model = entrant.model;
    const int units = std::min(model.states() + model.inputs() + 1, kMostUnits / 2);
    entrant =
        entrant.Changed(AddUnits(model, units, std::min(model.outputs(), model.states()), random_));
  }
  std::vector<Candidate> result = {linear[0]};
  // Units that keep to one variable cost least, and most often suffice.
  const Candidate turning = field[0];
  for (Candidate& entrant : field) entrant.freedom.turning = false;
  if (Dear(field[0], 100)) {
    field = Screen(std::move(field), linear[0].score);
  } else {
    const double entry = 30 * IterationWork(linear[0], criterion_.data.size());
    field.resize(std::min<int>(field.size(), std::clamp(0.3 * budget_ / entry, 2.0, 6.0)));
    if (field[0].model.Radius() < 1) {
      field.push_back(field[0].Changed(field[0].model));
      field.back().freedom.gain = Gain::kZero;
      field.back().model.K.setZero();
    }
    if (!Dear(turning, 60)) field.insert(field.begin(), turning);
  }
  while (!field.empty()) {
    field = FitAll(std::move(field), 14);
    const int kept = field.size() <= 2 || Exhausted(0.6) ? 0 : (field.size() + 1) / 2;
    result.insert(result.end(), field.begin() + kept, field.end());
    field.resize(kept);
  }
  Rank(result);
  return result;
}

std::optional<Candidate> Search::Apply(Move move, const Candidate& from, int streak) {
  Model model = from.model;
  for (int unit = model.units() - 1; unit >= 0 && move != Move::kRemoveUnit; --unit) {
    if (from.usefulness[unit] < kIdle) model = RemoveUnit(model, unit, criterion_.data);
  }
  Candidate to = from.Changed(model);
  const int step = 1 + model.delay / 16;
  switch (move) {
    case Move::kContinue:
      if (from.converged && model.units() == from.model.units()) return std::nullopt;
      to.damping = from.damping;
      return to;
    case Move::kAddUnits:
    case Move::kAddSenseUnits: {
      if (model.units() >= kMostUnits) return std::nullopt;
      const bool senses = move == Move::kAddSenseUnits;
      to.model =
          AddUnits(model, senses ? 0 : 1 + model.outputs(), senses ? model.outputs() : 0, random_);
      return to;
    }
    case Move::kRemoveUnit: {
      if (model.units() == 0) return std::nullopt;
      to.model = RemoveLeastUseful(from, streak, criterion_.data);
      return to;
    }
    case Move::kShortenDelay:
    case Move::kLengthenDelay:
      to.model.delay += move == Move::kShortenDelay ? -step : step;
      if (to.model.delay < 0 || to.model.delay > kMaxTwinDelay) return std::nullopt;
      return to;
    case Move::kDropGain:
      if (from.freedom.gain == Gain::kZero || model.Radius() >= 1) return std::nullopt;
      to.model.K.setZero();
      to.freedom.gain = Gain::kZero;
      return to;
    case Move::kWidenGain:
      if (from.freedom.gain == Gain::kFree) return std::nullopt;
      to.freedom.gain = from.freedom.gain == Gain::kZero ? Gain::kKalman : Gain::kFree;
      return to;
    case Move::kTurnUnits:
      if (from.freedom.turning) return std::nullopt;
      to.freedom.turning = true;
      return to;
    case Move::kRemoveState:
      if (model.states() == 1) return std::nullopt;
      to.model = RemoveState(model);
      return to;
    case Move::kAddFastState:
    case Move::kAddSlowState:
      if (model.states() >= MostStates(model)) return std::nullopt;
      to.model = AddState(model, move == Move::kAddFastState ? 0.4 : 0.92, random_);
      return to;
    case Move::kCount:
      break;
  }
  return std::nullopt;
}

std::vector<Candidate> Search::Climb(std::vector<Candidate> field) {
  constexpr int kMoves = static_cast<int>(Move::kCount);
  // Moves take turns. One that helps goes again at once, and one that does not sits out until the
  // score has fallen well below where it failed.
  std::array<double, kMoves> failed_at;
  failed_at.fill(std::numeric_limits<double>::infinity());
  std::array<int, kMoves> failures{};
  int streak = 1;  // Units to remove at once. It grows for as long as that helps.
  std::deque<int> queue(kMoves);
  std::iota(queue.begin(), queue.end(), 0);
  while (!field.empty() && !Exhausted(1)) {
    const double score = field[0].score;
    std::vector<Candidate> tries;
    std::vector<int> moves;
    for (int turn = 0; turn < kMoves && tries.size() < 2; ++turn) {
      const int move = queue.front();
      queue.pop_front();
      queue.push_back(move);
      if (score < failed_at[move] - 40) failures[move] = 0;
      const bool by_chance = Move(move) == Move::kAddUnits;
      if (failures[move] >= (by_chance ? 3 : 1)) continue;
      if (std::optional<Candidate> changed = Apply(Move(move), field[0], streak)) {
        changed->rival = score + kNearMiss;
        tries.push_back(*std::move(changed));
        moves.push_back(move);
      }
    }
    if (tries.empty()) break;
    FitEach(tries, 12);
    // A near miss may only need longer.
    if (std::ranges::any_of(tries, [&](const Candidate& one) {
          return !one.converged && one.score > score - kRealGain && one.score < one.rival;
        })) {
      FitEach(tries, 12);
    }
    const int winner = std::ranges::min_element(tries, {}, &Candidate::score) - tries.begin();
    for (int i = 0; i < tries.size(); ++i) {
      const bool failed = tries[i].score > score - kRealGain;
      if (Move(moves[i]) == Move::kRemoveUnit) {
        const bool bold = tries[i].model.units() + 1 < field[0].model.units();
        streak = failed ? 1 : streak + 1;
        if (failed && bold) continue;
      }
      if (failed) {
        ++failures[moves[i]];
        failed_at[moves[i]] = score;
      } else if (i == winner) {
        std::erase(queue, moves[i]);
        queue.push_front(moves[i]);
      }
    }
    field.insert(field.end(), tries.begin(), tries.end());
    Rank(field);
  }
  return field;
}

Candidate Search::Postpone(Candidate candidate) {
  bool growing = true;
  for (int step = 1; step > 0; step = growing ? 2 * step : step / 2) {
    std::vector<Candidate> tries;
    for (const int delay : {candidate.model.delay + step, candidate.model.delay - step}) {
      if (delay < 0 || delay > kMaxTwinDelay || (growing && delay < candidate.model.delay))
        continue;
      tries.push_back(candidate.Changed(candidate.model));
      tries.back().model.delay = delay;
      tries.back().rival = candidate.score;
    }
    tries = FitAll(std::move(tries), 10);
    if (!tries.empty() && tries[0].score < candidate.score) {
      candidate = tries[0];
    } else {
      growing = false;
    }
  }
  return candidate;
}

std::vector<Candidate> Search::Simplify(std::vector<Candidate> field) {
  while (!field.empty() && !Exhausted(1.6)) {
    const Candidate& best = field[0];
    const int order = best.model.states();
    if (order <= best.model.outputs() || (best.model.units() == 0 && Dear(best, 100))) break;
    std::vector<Candidate> tries = {best.Changed(RemoveState(best.model))};
    // A state may be standing in for delay.
    tries.push_back(tries[0]);
    tries.back().model.delay = std::min(best.model.delay + 1, kMaxTwinDelay);
    for (int lower = best.model.outputs(); lower < order && tries.size() < 4; ++lower) {
      const auto earlier = std::ranges::find_if(field, [lower](const Candidate& one) {
        return one.model.states() == lower && one.model.units() > 0;
      });
      if (earlier != field.end()) tries.push_back(earlier->Changed(earlier->model));
    }
    tries = FitAll(std::move(tries), 10);
    tries.resize(std::min<int>(tries.size(), 2));
    tries = FitAll(std::move(tries), 20);
    if (!tries.empty() && tries[0].model.delay > best.model.delay) tries[0] = Postpone(tries[0]);
    field.insert(field.end(), tries.begin(), tries.end());
    Rank(field);
    if (field[0].model.states() == order) break;
  }
  return field;
}

}  // namespace flyball
