#pragma once

#include <vector>

#include "control/learning/irl/bellman.h"
#include "control/learning/irl/settings.h"

namespace flyball {

// A plant and the generator of its reference, with the cost Σ βᵏ (q + ϖ): what policy iteration
// sees of a task. Every matrix has a row per member of a batch.
class AugmentedSystem {
 public:
  virtual ~AugmentedSystem() = default;

  virtual const InputLaws& laws() const = 0;
  // States from which a policy should do well, and the samples that it is given to show that.
  virtual Matrix Trials(int count, Random& random) const = 0;
  virtual int horizon() const = 0;
  // The spread of the largest probing inputs in rollouts.
  virtual Vector Probing() const = 0;

  virtual Matrix Advance(const Matrix& states, const Matrix& u) const = 0;
  // Z, which is what critic and actor are shown.
  virtual Matrix Observe(const Matrix& states) const = 0;
  virtual Vector Cost(const MatrixView& Z) const = 0;
  // The quantities with whose squares the value grows.
  virtual Matrix Deviations(const MatrixView& Z) const = 0;
  // Equations are weighed by the inverse of their squared deviations, down to this share of the
  // mean.
  virtual double smallest_deviation() const = 0;
  // 1 for a state that a run may be in, and otherwise 0.
  virtual Vector Allowed(const Matrix& states) const = 0;
  // 1 for a state in which the Bellman equation of the step that led to it holds.
  virtual Vector Regular(const Matrix& states) const { return Allowed(states); }

  // Bases that suit the rows of Z. `gains` are the first policy's, or empty.
  virtual Approximation Approximate(const Matrix& Z, const Matrix& gains,
                                    const IrlSettings& settings, Random& random) const = 0;
};

// ν = a + Σⱼ stiffnessⱼ·p(bⱼ), where a and the bⱼ are linear policies: blocks of gains·[Z; 1], with
// b₁ = a. p holds the square and the cube in the series of the input law's inverse. So a stiffness
// makes tanh saturate sooner, and one for a alone comes close to plain clipping.
struct FirstPolicy {
  Matrix gains;
  std::vector<double> stiffness;
  bool tight = false;  // Whether it spends much of its time at the limits.

  EsnActor Actor(const InputLaws& laws) const;
};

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

// How experience is divided into blocks of episodes.
struct StateLayout {
  // For about `samples` samples in all, in runs of at most `longest` steps.
  StateLayout(const IrlSettings& settings, int samples, int longest);

  static bool HeldOut(int index) { return index % 8 == 3; }

  int window;
  int length;  // Of an episode: a few windows, and longer for a reservoir that remembers.
  int count;   // Episodes in a block.
  int blocks;
};

// Short runs from the given states, under the actor with probing noise added.
std::vector<Episodes> Probe(const AugmentedSystem& system, const EsnActor& actor,
                            const Matrix& states, const StateLayout& layout, Random& random,
                            double strength = 1);

// A few thousand rows of Z from samples that happened.
Matrix SampleOf(std::span<const Episodes> experience);

// Weighs the equations so that small errors count about as much as large ones.
void Balance(const AugmentedSystem& system, std::vector<Episodes>& experience);

}  // namespace flyball
