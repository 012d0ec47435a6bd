#include "control/learning/identification/network.h"

namespace flyball {

Network::Network(const Model& model)
    : n(model.states()),
      m(model.inputs()),
      p(model.outputs()),
      units(model.units()),
      delay(model.delay),
      corrected(!model.K.isZero(0)),
      units_at(n + m + 1),
      slopes_at(Padded(units_at) + Padded(units)),
      next_at(slopes_at + Padded(units)),
      errors_at(next_at + Padded(n + p)),
      record_size(errors_at + Padded(p)),
      H(Padded(units) * units_at),
      M(Padded(n + p) * (units_at + units)),
      K(Padded(n) * p) {
  const Layer &advance = model.advance, &sense = model.sense;
  Eigen::Map<Matrix> directions(H.data(), Padded(units), units_at);
  directions.topRows(advance.units()) = advance.H;
  for (int j = 0; j < sense.units(); ++j) {
    directions.row(advance.units() + j).head(n) = sense.H.row(j).head(n);
    directions(advance.units() + j, n + m) = sense.H(j, n);
  }
  Eigen::Map<Matrix> weights(M.data(), Padded(n + p), units_at + units);
  weights.topLeftCorner(n, units_at + advance.units()) << advance.L, advance.O;
  weights.block(n, 0, p, units_at) << sense.L.leftCols(n), model.D, sense.L.col(n);
  weights.middleRows(n, p).rightCols(sense.units()) = sense.O;
  Eigen::Map<Matrix>(K.data(), Padded(n), p).topRows(n) = model.K;
}

}  // namespace flyball
