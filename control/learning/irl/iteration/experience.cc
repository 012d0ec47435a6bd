#include "control/learning/irl/iteration/experience.h"

#include <algorithm>
#include <cmath>

#include "control/learning/irl/iteration/rollouts.h"
#include "control/learning/numerics/batch.h"

namespace flyball {
namespace {

constexpr int kSamplesInBlock = 1024;
constexpr int kPlentyOfWindows = 20'000;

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
    MoveLiving(next, system.Regular(next), alive, states);
    episodes.u.middleRows(k * count, count) = u;
    episodes.q.segment(k * count, count) = system.Cost(Z);
    episodes.weight.segment(k * count, count) = alive;
    episodes.Z.middleRows((k + 1) * count, count) = Z = system.Observe(states);
  }
  return episodes;
}

}  // namespace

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
