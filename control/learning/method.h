// What a method of training supplies. Train runs it, and judges what it designs.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "control/learning/design/policies.h"
#include "control/learning/identification/identify.h"
#include "control/learning/outcome.h"

namespace flyball {

// What every stage is given, and none changes.
struct Study {
  const Rig& rig;
  std::span<const Segment> segments;
  std::uint64_t seed;
  const Context& context;
};

// The twin for control, with the doubt that a partly covered range leaves.
Outcome<Identification> FitTwin(const Study& study);

struct Design {
  Policy policy;
  Report report;
};

// A method whose options have been read.
struct Method {
  std::function<Outcome<Design>(const Study&, const Twin&, const Tuning&)> design;
  bool tunable = true;  // Whether a gentler tuning gives a gentler design.
  std::function<Outcome<Identification>(const Study&)> identify = FitTwin;
};

}  // namespace flyball
