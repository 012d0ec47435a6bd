// Closed-loop trials of actors on a system.
#pragma once

#include <span>
#include <vector>

#include "control/learning/irl/iteration/system.h"

namespace flyball {

// ν = a + Σⱼ stiffnessⱼ·p(bⱼ), where a and the bⱼ are linear policies: blocks of gains·[Z; 1], with
// b₁ = a. p holds the square and the cube in the series of the input law's inverse. So a stiffness
// makes tanh saturate sooner, and one for a alone comes close to plain clipping.
struct FirstPolicy {
  Matrix gains;
  std::vector<double> stiffness;
  bool tight = false;  // Whether it spends much of its time at the limits.

  EsnActor Actor(const InputLaws& laws) const;
};

// Moves the states whose entry in `alive` is 1, unless that would take them where they may not be.
void MoveLiving(const Matrix& next, const Vector& allowed, Vector& alive, Matrix& states);

struct Rollouts {
  Vector costs;    // Undiscounted, and infinite for a run that was lost.
  Matrix visited;  // States along the runs, from the starts on, and ever more thinly.
};
Rollouts RollOut(const AugmentedSystem& system, const EsnActor& actor, const Matrix& starts);

// The mean logarithm of the costs over the base's, each limited so that a few runs that are
// rescued cannot excuse harm to the rest.
double Regret(const Vector& costs, const Vector& base);

// The candidate with the least regret. A later one must win by `margin`.
FirstPolicy BestOf(const AugmentedSystem& system, std::span<const FirstPolicy> candidates,
                   double margin, Random& random);

}  // namespace flyball
