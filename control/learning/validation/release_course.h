#pragma once

#include "control/learning/validation/course.h"

namespace flyball {

// The course of [task.irl], whose cost leaves an offset: a rig that is displaced from a reference
// of zero must come to rest.
class ReleaseCourse final : public Course {
 public:
  ReleaseCourse(const Rig& rig, const Twin& twin, std::uint64_t seed) : Course(rig, twin, seed) {
    const Vector zero = Vector::NullaryExpr(rig.task.tracks.size(), [&](Eigen::Index j) {
      return std::clamp(-rig.task.tracks[j].min / rig.task.tracks[j].span(), 0.0, 1.0);
    });
    rest_ = model_.OperatingPoint(rig, zero, kReserve);
    start_ = model_.Linearise(rest_.x + Alternating(rest_.x.size(), 0.1, -0.05), rest_.u);
    const Vector moved = model_.Tracked(rig, start_) - model_.Tracked(rig, rest_);
    for (int j = 0; j < moved.size(); ++j)
      displacement_ = std::max(displacement_, std::abs(moved[j]) / rig.task.tracks[j].span());
  }

  Scenario Tour(int hold) const override {
    return {.x = start_.x,
            .u = rest_.u,
            .references = model_.Tracked(rig_, rest_).replicate(1, 2 * hold)};
  }

 private:
  Scenario Strain(int hold, double /*gain*/) const override { return Tour(hold); }
  double Shortfall(const Trace& hold, int j) const override {
    return Spread(hold.errors.row(j).tail(hold.errors.cols() / 2)) / displacement_;
  }

  Linearisation rest_, start_;
  double displacement_ = 1e-3;  // The largest, as a share of a track's range.
};

}  // namespace flyball
