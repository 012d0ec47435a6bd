#pragma once

#include <vector>

#include "control/learning/numerics/linear_algebra.h"
#include "control/rig/rig.h"
#include "control/runtime/twin.h"

namespace flyball {

inline constexpr int kUsualTimeScale = 30;  // Samples.

// The twin near one point, in its normalised units.
struct Linearisation {
  Vector x;
  Vector u;
  Vector next;  // f(x, u), which is x at an operating point.
  Vector y;
  Matrix A;
  Matrix B;
  Matrix C;
};

// A twin's kernel behind Eigen types. Refers to the twin, which must outlive it.
class TwinModel {
 public:
  explicit TwinModel(const Twin& twin);

  const Twin& twin() const { return twin_; }
  const fb_table* tables() const { return tables_.data(); }
  int states() const { return twin_.states(); }
  int inputs() const { return fb_twin_inputs(tables()); }
  int outputs() const { return fb_twin_outputs(tables()); }

  double NormalInput(int i, double u) const {
    return fb_normalise(&tables_[FB_TWIN_U_SCALE], i, u);
  }
  double NormalOutput(int i, double y) const {
    return fb_normalise(&tables_[FB_TWIN_Y_SCALE], i, y);
  }
  double TrueInput(int i, double u) const {
    return fb_denormalise(&tables_[FB_TWIN_U_SCALE], i, u);
  }
  double TrueOutput(int i, double y) const {
    return fb_denormalise(&tables_[FB_TWIN_Y_SCALE], i, y);
  }
  // Engineering units per normalised unit.
  double InputScale(int i) const { return tables_[FB_TWIN_U_SCALE].at[inputs() + i]; }
  double OutputScale(int i) const { return tables_[FB_TWIN_Y_SCALE].at[outputs() + i]; }
  // The standard deviation of an output's innovation, normalised.
  double Noise(int i) const;

  Linearisation Linearise(const Vector& x, const Vector& u) const;

  // The point of rest whose tracked outputs come closest to `position`, where 0 and 1 are the ends
  // of each one's range, while the inputs keep `reserve` of their spans away from their limits
  // and the outputs stay in their bands.
  Linearisation OperatingPoint(const Rig& rig, const Vector& position, double reserve = 0) const;
  // The same for one position on every track.
  Linearisation OperatingPoint(const Rig& rig, double position, double reserve = 0) const;
  // The tracked outputs at a point, in engineering units.
  Vector Tracked(const Rig& rig, const Linearisation& point) const;

  // The rig's time scale over kUsualTimeScale, and at least 1. Horizons, drifts and holds are
  // stretched by it, so that a rig that is sampled faster gets the same ones in seconds.
  //
  // The time scale is how long steps of half of the inputs' spans take to move the slowest track
  // through a third of its range, or most of as far as they can move it.
  double Slowness(const Rig& rig) const;

 private:
  const Twin& twin_;
  std::vector<fb_table> tables_;
};

// Roughly how far each state moves in a sample, when states and inputs are about one.
Vector TypicalMotion(const Linearisation& point);

}  // namespace flyball
