#include "control/learning/irl/system.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "control/learning/irl/batch.h"

namespace flyball {
namespace {

constexpr int kSamplesInBlock = 1024;
constexpr int kPlentyOfWindows = 20'000;

// Moves the states whose entry in `alive` is 1, unless that would take them where they may not be.
void Move(const Matrix& next, const Vector& allowed, Vector& alive, Matrix& states) {
  for (int i = 0; i < states.rows(); ++i) {
    alive[i] *= allowed[i];
    if (alive[i] > 0) states.row(i) = next.row(i);
  }
}

Episodes ProbeFrom(const AugmentedSystem& system, const EsnActor& actor, Matrix states, int length,
                   double strength, Random& random) {
  const int count = states.rows(), m = actor.laws.size();
  Matrix Z = system.Observe(states), memory, spread(count, m);
  for (int i = 0; i < count; ++i) {
    spread.row(i) =
        strength * system.Probing() *
        std::pow(10, random.Uniform(std::log10(system.smallest_deviation()) / 2 - 0.6, 0));
  }
  Episodes episodes{count, Matrix((length + 1) * count, Z.cols()), Matrix(length * count, m),
                    Vector(length * count), Vector(length * count)};
  episodes.Z.topRows(count) = Z;
  Vector alive = Vector::Ones(count);
  for (int k = 0; k < length; ++k) {
    const Matrix u = Inputs(actor.laws, Product(actor.basis.Next(Z, memory), actor.W)) +
                     spread.cwiseProduct(RandomNormal(count, m, random));
    const Matrix next = system.Advance(states, u);
    Move(next, system.Regular(next), alive, states);
    episodes.u.middleRows(k * count, count) = u;
    episodes.q.segment(k * count, count) = system.Cost(Z);
    episodes.weight.segment(k * count, count) = alive;
    episodes.Z.middleRows((k + 1) * count, count) = Z = system.Observe(states);
  }
  return episodes;
}

}  // namespace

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
    Move(next, system.Allowed(next), alive, states);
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

StateLayout::StateLayout(const IrlSettings& settings, int samples, int longest) {
  window = settings.window > 0 ? settings.window : std::max(1, samples / kPlentyOfWindows);
  window = std::min(window, longest);
  const double memory = settings.reservoir.time_constant / settings.reservoir.leak_rate;
  const double wanted = std::max(4.0 * window, std::min(10 * memory, 500.0));
  length = std::min(static_cast<int>(wanted), longest) / window * window;
  count = std::clamp(kSamplesInBlock * window / length, 8, 256);
  blocks = std::max(8, (samples + count * length - 1) / (count * length));
}

std::vector<Episodes> Probe(const AugmentedSystem& system, const EsnActor& actor,
                            const Matrix& states, const StateLayout& layout, Random& random,
                            double strength) {
  std::vector<Episodes> experience;
  for (int block = 0; block < layout.blocks; ++block) {
    experience.push_back(ProbeFrom(system, actor, RandomRows(states, layout.count, random),
                                   layout.length, strength, random));
    experience.back().held_out = StateLayout::HeldOut(block);
  }
  Balance(system, experience);
  return experience;
}

Matrix SampleOf(std::span<const Episodes> experience) {
  const int each = 4096 / static_cast<int>(experience.size()) + 1;
  Matrix sample;
  Random random(0);
  for (const Episodes& episodes : experience) {
    sample = Above(sample, RandomRows(episodes.Z.topRows(episodes.count), each, random));
  }
  return sample;
}

void Balance(const AugmentedSystem& system, std::vector<Episodes>& experience) {
  const Matrix scale = Standardiser(system.Deviations(SampleOf(experience)), false);
  for (Episodes& episodes : experience) {
    const Vector size = Affine(scale, system.Deviations(episodes.Z)).cwiseAbs2().rowwise().mean();
    const int samples = episodes.weight.size();
    episodes.weight.array() /=
        system.smallest_deviation() + (size.head(samples) + size.tail(samples)).array() / 2;
  }
}

}  // namespace flyball
