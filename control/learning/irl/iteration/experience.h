// Episodes to learn from, gathered on a system.
#pragma once

#include <span>
#include <vector>

#include "control/learning/irl/iteration/system.h"

namespace flyball {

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
