#include "control/learning/identification/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "control/learning/identification/reshape.h"
#include "control/learning/identification/subspace.h"
#include "control/learning/numerics/parallel.h"
#include "control/runtime/twin.h"

namespace flyball {
namespace {

constexpr int kMostUnits = 32;
constexpr double kRealGain = 3;  // In the score.

void Rank(std::vector<Candidate>& candidates) {
  std::erase_if(candidates, [](const Candidate& one) { return !std::isfinite(one.score); });
  std::ranges::stable_sort(candidates, {}, &Candidate::score);
}

int MostStates(const Model& model) { return std::min(6 + 3 * model.outputs(), kMaxTwinStates); }

}  // namespace

enum class Search::Move {
  kContinue,
  kAddUnits,
  kRemoveUnit,
  kShortenDelay,
  kLengthenDelay,
  kDropGain,
  kAddFastState,
  kAddSlowState,
  kAddSenseUnits,
};

bool Search::Exhausted(double share) const {
  return spent_ > share * budget_ ||
         !context_.Checkpoint("fitting the twin", spent_ / budget_).ok();
}

std::vector<Candidate> Search::FitAll(std::vector<Candidate> candidates, int iterations) {
  ParallelFor(context_, candidates.size(), [&](int i) {
    Candidate& candidate = candidates[i];
    candidate.model = Standardise(std::move(candidate.model), criterion_.data);
    candidate = Fit(std::move(candidate), criterion_, iterations, context_);
  });
  for (const Candidate& candidate : candidates) spent_ += candidate.work;
  Rank(candidates);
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
  for (int n = fewest, misses = 0; misses < 2 && n <= subspaces[0].most_states(); n += 1 + n / 6) {
    std::vector<Candidate> starts;
    for (const Subspace& subspace : subspaces) starts.push_back({subspace.Reduce(n)});
    if (n > MostStates(starts[0].model)) break;
    const std::vector<Candidate> fitted = FitAll(std::move(starts), 10);
    if (fitted.empty()) continue;
    found.push_back(fitted[0]);
    misses = fitted[0].score < best - kRealGain ? 0 : misses + 1;
    best = std::min(best, fitted[0].score);
    if (Exhausted(0.3)) break;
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
  const double entry = 30 * IterationWork(linear[0].model, criterion_.data.size());
  field.resize(std::min<int>(field.size(), std::clamp(0.3 * budget_ / entry, 2.0, 6.0)));
  for (Candidate& entrant : field) {
    const Model& model = entrant.model;
    const int units = std::min(model.states() + model.inputs() + 1, kMostUnits / 2);
    entrant = {AddUnits(model, units, std::min(model.outputs(), model.states()), random_),
               entrant.freedom};
  }
  std::vector<Candidate> result = {linear[0]};
  while (!field.empty()) {
    field = FitAll(std::move(field), 14);
    const int kept = field.size() <= 2 || Exhausted(0.6) ? 0 : (field.size() + 1) / 2;
    result.insert(result.end(), field.begin() + kept, field.end());
    field.resize(kept);
  }
  Rank(result);
  return result;
}

std::optional<Candidate> Search::Apply(Move move, const Candidate& from) {
  const Model& model = from.model;
  Candidate to{model, from.freedom};
  const int step = 1 + model.delay / 16;
  switch (move) {
    case Move::kContinue:
      return from.converged ? std::nullopt : std::optional(from);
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
      int unit = 0;
      from.usefulness.minCoeff(&unit);
      to.model = RemoveUnit(model, unit, criterion_.data);
      return to;
    }
    case Move::kShortenDelay:
    case Move::kLengthenDelay:
      to.model.delay += move == Move::kShortenDelay ? -step : step;
      if (to.model.delay < 0 || to.model.delay > kMaxTwinDelay) return std::nullopt;
      return to;
    case Move::kDropGain:
      if (!from.freedom.gain || model.Radius() >= 1) return std::nullopt;
      to.model.K.setZero();
      to.freedom.gain = false;
      return to;
    case Move::kAddFastState:
    case Move::kAddSlowState:
      if (model.states() >= MostStates(model)) return std::nullopt;
      to.model = AddState(model, move == Move::kAddFastState ? 0.4 : 0.92, random_);
      return to;
  }
  return std::nullopt;
}

std::vector<Candidate> Search::Climb(std::vector<Candidate> field) {
  constexpr int kMoves = static_cast<int>(Move::kAddSenseUnits) + 1;
  // Moves take turns, and one that fails waits longer for its next.
  std::array<int, kMoves> failures{};
  while (!field.empty() && !Exhausted(1)) {
    std::vector<Candidate> tries;
    std::vector<int> tried;
    std::array<int, kMoves> order;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int move) { return failures[move]; });
    for (const int move : order) {
      if (tries.size() == 2 || failures[move] >= 2) break;
      if (std::optional<Candidate> changed = Apply(static_cast<Move>(move), field[0])) {
        tries.push_back(*std::move(changed));
        tried.push_back(move);
      }
    }
    if (tries.empty()) break;
    for (int i = 0; i < tries.size(); ++i) tries[i].tag = tried[i];
    tries = FitAll(std::move(tries), 12);
    for (const int move : tried) ++failures[move];
    for (const Candidate& candidate : tries) {
      if (candidate.score < field[0].score - kRealGain) --failures[candidate.tag];
    }
    field.insert(field.end(), tries.begin(), tries.end());
    Rank(field);
  }
  return field;
}

}  // namespace flyball
