#pragma once

#include <span>
#include <vector>

#include "control/rig/rig.h"

namespace flyball {

// A rig as an explorer sees it, with only the outputs that it must steer or keep from their limits.
// Disturbances are left out, and so are angles that nothing tracks. Other angles are unwrapped,
// with limits that lie far beyond the task's range.
class ExploredRig {
 public:
  explicit ExploredRig(const Rig& whole);

  const Rig& rig() const noexcept { return rig_; }
  // The samples that a slow sensor and a least hold can add before a command shows.
  double wait() const noexcept { return wait_; }

  void Reset() noexcept;
  // Takes the whole rig's outputs, and returns the latest readings of those that are explored.
  std::span<const double> Read(std::span<const double> measured) noexcept;

 private:
  Rig rig_;
  std::vector<int> sources_;  // Each output's place in the whole rig.
  std::vector<double> readings_;
  double wait_ = 0;
};

}  // namespace flyball
