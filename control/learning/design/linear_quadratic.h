#pragma once

#include <optional>

#include "control/learning/model/twin_model.h"

namespace flyball {

// Keeps the cost finite when there are more tracked outputs than inputs.
inline constexpr double kTrackingDiscount = 0.9999;
inline constexpr double kLeastMoveWeight = 1e-6;
// A little cost on motion that the tracked outputs do not show, so that it too is stabilised.
inline constexpr double kMotionWeight = 1e-9;

// The optimal tracking law of a linearised twin, in increments. With the state's motion
// δ = f(x, u) − x and the weighted error e = w(y − r), v = [δ; e] obeys
//
//   δ⁺ = A(δ + BΔu),   e⁺ = e + wC(δ + BΔu) − wΔr,
//
// in which loads and offsets do not appear. The cost is Σ ‖e‖² + ΔuᵀRΔu.
struct TrackingLaw {
  Matrix feedback;  // Δu = feedback·v + ...
  // ... + Σⱼ preview[j]·wΔrⱼ over the reference's coming increments. Row i·tracks + k holds the
  // gains from track k to input i, and column j those of the j-th increment.
  Matrix preview;
  Matrix critic;  // The cost after this sample is vᵀ·critic·v.
};

// The cost's weights in the twin's normalised units.
Vector TrackWeights(const Rig& rig, const TwinModel& model);                     // w
Vector MoveWeights(const Rig& rig, const TwinModel& model, double move_weight);  // diag R

// Nothing if the inputs cannot stabilise the twin at this point.
std::optional<TrackingLaw> SolveTracking(const Rig& rig, const TwinModel& model,
                                         const Linearisation& point, double move_weight,
                                         int preview);

}  // namespace flyball
