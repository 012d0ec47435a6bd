#include "control/learning/identification/loss.h"

#include <cmath>
#include <limits>

namespace flyball {

double Misfit(const Matrix& errors, const Dataset& data, const Vector& noise) {
  double sum = 0;
  for (int i = 0; i < errors.rows(); ++i) {
    const Eigen::ArrayXd size = errors.row(i).cwiseAbs() / noise[i];
    sum += (data.weights.array() * size.min(kOutlier) * (2 * size - size.min(kOutlier))).sum();
  }
  return sum;
}

Vector EstimateNoise(const Matrix& errors, const Dataset& data) {
  Vector noise(errors.rows());
  for (int i = 0; i < errors.rows(); ++i) {
    const Eigen::ArrayXd size = errors.row(i).cwiseAbs();
    const double readings = data.weights.sum() * data.signals->coverage[i];
    const Eigen::ArrayXd weighted = size * data.weights.array() * (1 / readings);
    const double least = data.signals->least_error;
    noise[i] = std::numeric_limits<double>::infinity();
    for (int pass = 0; pass < 4; ++pass) {
      noise[i] = std::sqrt((weighted * size.min(kOutlier * noise[i])).sum() + least * least);
    }
  }
  return noise;
}

double LogSpread(const Vector& noise, const Dataset& data) {
  return (data.signals->coverage * noise.array().log()).sum();
}

}  // namespace flyball
