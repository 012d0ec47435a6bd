// The search for a twin's order, delay and units.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "control/learning/context.h"
#include "control/learning/identification/fit.h"
#include "control/rig/random.h"

namespace flyball {

// Every list of candidates that it returns has the best first, and none that diverged. It counts
// work rather than time, so that its result is the same on any machine.
class Search {
 public:
  Search(Criterion criterion, double budget, std::uint64_t seed, const Context& context)
      : criterion_(std::move(criterion)), budget_(budget), random_(seed), context_(context) {}

  // The best linear model of each order, up to where more states stop helping. The rig's delay is
  // about `delay` or less.
  std::vector<Candidate> FitLinear(int delay);

  // Gives units to the most promising linear models and fits them side by side, dropping the worse
  // half in each round. The best linear model stays in the result.
  std::vector<Candidate> Race(const std::vector<Candidate>& linear);

  // Tries changes to the best candidate's structure until none helps or the budget is spent.
  std::vector<Candidate> Climb(std::vector<Candidate> field);

  // Gives lower orders, which converge more slowly and may need more delay, a longer try.
  std::vector<Candidate> Simplify(std::vector<Candidate> field);

 private:
  enum class Move;

  // Nothing if the move does not apply.
  std::optional<Candidate> Apply(Move move, const Candidate& from, int streak);
  void FitEach(std::vector<Candidate>& candidates, int iterations);
  // The same, ranked.
  std::vector<Candidate> FitAll(std::vector<Candidate> candidates, int iterations);
  // Whether so many iterations would take the whole budget, as for a rig with many signals.
  bool Dear(const Candidate& candidate, int iterations) const;
  // The best after a few steps, if it already scores below `bar`.
  std::vector<Candidate> Screen(std::vector<Candidate> candidates, double bar);
  // Doubles its steps to longer delays for as long as that helps, then closes in on the best.
  Candidate Postpone(Candidate candidate);
  // Whether this share of the budget is spent, or the work was cancelled.
  bool Exhausted(double share) const;

  const Criterion criterion_;
  const double budget_;
  double spent_ = 0;
  Random random_;
  const Context& context_;
};

}  // namespace flyball
