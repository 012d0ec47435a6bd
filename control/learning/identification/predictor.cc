#include "control/learning/identification/predictor.h"

#include <algorithm>
#include <cmath>

#include "control/learning/identification/lanes.h"
#include "control/learning/identification/network.h"
#include "control/learning/numerics/parallel.h"
#include "control/learning/numerics/vectorised.h"

namespace flyball {
namespace {

constexpr int kTaskSamples = 8000;  // Fewer do not pay for a thread.

FLYBALL_VECTORISED void RunPiece(const Network& network, const Signals& signals, const Piece& piece,
                                 double* x, double* record, double* states, double* errors) {
  for (int k = piece.begin; k < piece.end; ++k) {
    network.Step(signals, piece, k, x, record);
    for (int i = 0; i < network.n; ++i) *states++ = record[i];
    for (int i = 0; i < network.p; ++i) {
      *errors++ = piece.magnification * record[network.errors_at + i];
    }
  }
}

}  // namespace

Trajectory Predict(const Model& model, const Dataset& data, const Context& context) {
  Trajectory run{Matrix(model.states(), data.size()), Matrix(model.outputs(), data.size())};
  const Network network(model);
  const int pieces = data.pieces.size(), tasks = std::min(pieces, 1 + data.size() / kTaskSamples);
  ParallelFor(context, tasks, [&](int task) {
    const LaneBuffer x(Padded(network.n)), record(network.record_size);
    for (int i = 0, column = 0; i < pieces; column += data.pieces[i++].size()) {
      if (i % tasks != task) continue;
      std::copy_n(&model.starts(0, i), network.n, x.data());
      RunPiece(network, *data.signals, data.pieces[i], x.data(), record.data(),
               &run.states(0, column), &run.errors(0, column));
    }
  });
  return run;
}

Matrix FreeRunErrors(Model model, const Dataset& data) {
  model.K.setZero();
  return Bounded(Predict(model, data).errors);
}

Matrix Bounded(const Matrix& errors) {
  return errors.unaryExpr([](double error) { return std::abs(error) < 1e3 ? error : 1e3; });
}

}  // namespace flyball
