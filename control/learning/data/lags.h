// What linear regressions on past samples say about a recording.
#pragma once

#include <span>
#include <vector>

#include "control/learning/data/segment.h"

namespace flyball {

// The samples, beyond the first, that pass before any input visibly moves any output. Noise hides
// the start of a slow response, so the true delay may be shorter. Feedback does not bias it.
int EstimateDelay(std::span<const Segment> segments);

// Per input, the share of its moves that the outputs predict and its own past does not: near 0 in
// open loop.
Vector FeedbackShare(std::span<const Segment> segments);

// Per horizon and output, the mean squared error of predicting that many samples ahead from the
// outputs' past alone.
Matrix ErrorWithoutInputs(std::span<const Segment> segments, std::span<const int> horizons);

}  // namespace flyball
