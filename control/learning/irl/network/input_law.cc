#include "control/learning/irl/network/input_law.h"

#include <algorithm>
#include <cmath>

namespace flyball {

InputLaw::InputLaw(double min, double max, double r)
    : min(min),
      max(max),
      r(r),
      rest(min < 0 && max > 0 ? 0 : (min + max) / 2),
      tilt((2 * rest - min - max) / (max - min)),
      shift(std::atanh(tilt)),
      slope((max - min) / 2 * (1 - tilt * tilt)) {}

double InputLaw::Input(double nu) const {
  // The addition formula for tanh, which loses no digits however wide the limits are.
  const double t = std::tanh(nu / slope);
  return std::clamp(rest + slope * t / (1 + tilt * t), min, max);
}

// ϖ = 2rσs (a tanh(μ₀ + a) − ln cosh(μ₀ + a) + ln cosh μ₀) with a = ν/s. It is written in
// g = e^(−2|a|) − 1, so that nothing overflows or cancels in saturation.
double InputLaw::Penalty(double nu) const {
  const double a = std::abs(nu) / slope, away = (1 - (nu < 0 ? -tilt : tilt)) / 2;
  if (a < 1e-7) return r * nu * nu;
  const double g = std::expm1(-2 * a);
  return r * (max - min) * slope *
         (-2 * a * away * (1 + g) / (1 + away * g) - std::log1p(away * g));
}

InputLaws Unbounded(InputLaws laws) {
  for (InputLaw& law : laws) {
    const double rest = law.rest, reach = 1e6 * (law.max - law.min);
    law = InputLaw(-reach, reach, law.r);
    law.rest = rest;
  }
  return laws;
}

Matrix Inputs(const InputLaws& laws, const Matrix& nu) {
  Matrix u(nu.rows(), nu.cols());
  for (int p = 0; p < nu.cols(); ++p) {
    for (int i = 0; i < nu.rows(); ++i) u(i, p) = laws[p].Input(nu(i, p));
  }
  return u;
}

Vector Penalties(const InputLaws& laws, const Matrix& nu) {
  Vector sum = Vector::Zero(nu.rows());
  for (int p = 0; p < nu.cols(); ++p) {
    for (int i = 0; i < nu.rows(); ++i) sum[i] += laws[p].Penalty(nu(i, p));
  }
  return sum;
}

}  // namespace flyball
