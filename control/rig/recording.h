#pragma once

#include <vector>

namespace flyball {

// A run or a log, in engineering units and rig-file order, one vector per signal. Row k holds the
// outputs measured at time[k] and the inputs applied just after. An invalid reading is NaN.
struct Recording {
  std::vector<double> time;  // Seconds, increasing; may have jitter and gaps.
  std::vector<std::vector<double>> inputs;
  std::vector<std::vector<double>> outputs;
};

}  // namespace flyball
