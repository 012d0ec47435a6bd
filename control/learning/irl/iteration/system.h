#pragma once

#include "control/learning/irl/iteration/bellman.h"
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

}  // namespace flyball
