#include "control/learning/irl/iteration/rollouts.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "control/learning/numerics/batch.h"

namespace flyball {

EsnActor FirstPolicy::Actor(const InputLaws& laws) const {
  const int m = laws.size(), bends = m * static_cast<int>(stiffness.size());
  std::vector<Term> terms = Monomials(m, 1, 1);
  Matrix W = Matrix::Identity(m + 2 * bends, m);
  for (int i = 0; i < bends; ++i) {
    const double tilt = laws[i % m].tilt, s = laws[i % m].slope;
    terms.emplace_back(2, i + 1);
    terms.emplace_back(3, i + 1);
    W(m + 2 * i, i % m) = stiffness[i / m] * tilt / s;
    W(m + 2 * i + 1, i % m) = stiffness[i / m] * (tilt * tilt + 1.0 / 3) / (s * s);
  }
  return {Basis(gains, terms), W, laws};
}

void MoveLiving(const Matrix& next, const Vector& allowed, Vector& alive, Matrix& states) {
  for (int i = 0; i < states.rows(); ++i) {
    alive[i] *= allowed[i];
    if (alive[i] > 0) states.row(i) = next.row(i);
  }
}

Rollouts RollOut(const AugmentedSystem& system, const EsnActor& actor, const Matrix& starts) {
  Matrix states = starts, memory;
  Vector alive = Vector::Ones(starts.rows());
  Rollouts rollouts{.costs = Vector::Zero(starts.rows())};
  for (int k = 0, snapshot = 0; k < system.horizon() && alive.any(); ++k) {
    if (k == snapshot) {
      rollouts.visited = Above(rollouts.visited, states);
      snapshot += 1 + k / 4 + system.horizon() / 100;
    }
    const Matrix Z = system.Observe(states);
    const Matrix nu = Product(actor.basis.Next(Z, memory), actor.W);
    rollouts.costs += system.Cost(Z) + Penalties(actor.laws, nu);
    const Matrix next = system.Advance(states, Inputs(actor.laws, nu));
    MoveLiving(next, system.Allowed(next), alive, states);
  }
  for (int i = 0; i < alive.size(); ++i) {
    if (alive[i] > 0 && std::isfinite(rollouts.costs[i])) continue;
    rollouts.costs[i] = std::numeric_limits<double>::infinity();
  }
  return rollouts;
}

double Regret(const Vector& costs, const Vector& base) {
  // A run that starts where it should end has next to no cost, and its ratio means little.
  Vector sorted = base;
  std::sort(sorted.begin(), sorted.end());
  const double floor = std::isfinite(sorted[sorted.size() / 5]) ? sorted[sorted.size() / 5] : 0;
  double sum = 0;
  for (int i = 0; i < costs.size(); ++i) {
    if (costs[i] == base[i]) continue;
    sum += std::log(std::clamp((costs[i] + floor) / (base[i] + floor), 0.7, 10.0));
  }
  return sum / static_cast<double>(costs.size());
}

FirstPolicy BestOf(const AugmentedSystem& system, std::span<const FirstPolicy> candidates,
                   double margin, Random& random) {
  const Matrix starts = system.Trials(192, random);
  const FirstPolicy* best = &candidates.front();
  Vector lowest;
  for (const FirstPolicy& candidate : candidates) {
    const Vector costs = RollOut(system, candidate.Actor(system.laws()), starts).costs;
    if (lowest.size() > 0 && Regret(costs, lowest) >= -margin) continue;
    best = &candidate;
    lowest = costs;
  }
  return *best;
}

}  // namespace flyball
