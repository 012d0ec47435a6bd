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
  }

  Scenario Tour(int hold) const override {
    return {.x = rest_.x + Alternating(rest_.x.size(), 0.1, -0.05),
            .u = rest_.u,
            .references = model_.Tracked(rig_, rest_).replicate(1, 2 * hold)};
  }
  Scenario Nudge(int hold) const override { return Tour(hold); }

 private:
  bool Settles(const Trace& trace, int j, int hold, double tolerance) const override {
    return Spread(trace.errors.row(j).tail(hold)) <=
           tolerance * trace.errors.lpNorm<Eigen::Infinity>();
  }

  Linearisation rest_;
};

}  // namespace flyball
