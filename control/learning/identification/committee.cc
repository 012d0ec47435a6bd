#include "control/learning/identification/committee.h"

#include <algorithm>
#include <numeric>

#include "control/learning/data/channel.h"
#include "control/learning/identification/predictor.h"

namespace flyball {
namespace {

// Copies a member's layer into the committee's, at its own states, rows and units.
void Place(const Layer& layer, int states, int first_state, int first_row, int first_unit,
           double share, Layer& whole) {
  const int rows = layer.L.rows(), units = layer.units(), shared = layer.L.cols() - states;
  // Picks the member's variables out of the committee's.
  Matrix pick = Matrix::Zero(layer.L.cols(), whole.L.cols());
  pick.block(0, first_state, states, states).setIdentity();
  pick.bottomRightCorner(shared, shared).setIdentity();
  whole.L.middleRows(first_row, rows) += share * Product(layer.L, pick);
  whole.O.block(first_row, first_unit, rows, units) = share * layer.O;
  whole.H.middleRows(first_unit, units) = Product(layer.H, pick);
}

// The dataset's signals with the inputs reversed in time and scaled, and outputs of zero.
Signals Strange(const Dataset& data, double scale) {
  Signals strange = *data.signals;
  strange.u = scale * data.signals->u.rowwise().reverse();
  strange.y.setZero();
  strange.trusted.setOnes();
  return strange;
}

}  // namespace

bool RunsAway(const Model& model, const Dataset& data) {
  const Signals strange = Strange(data, 3);
  const Matrix states = Predict(model, {&strange, data.pieces, data.weights}).states;
  return !(states.array().abs() < 1e3).all();
}

std::vector<Model> KeepAgreeing(std::vector<Model> models, const Dataset& data) {
  const Signals strange = Strange(data, 1.2);
  const Dataset test{&strange, data.pieces, data.weights};
  const int count = models.size();
  Matrix runs(count, strange.y.rows() * data.size());
  for (int i = 0; i < count; ++i) {
    runs.row(i) = Bounded(Predict(models[i], test).errors).reshaped();
  }
  for (int k = 0; k < runs.cols(); ++k) runs.col(k).array() -= Quantile(runs.col(k), 0.5);
  const Vector distances = runs.rowwise().norm();
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int i) { return distances[i]; });
  std::vector<Model> kept;
  for (const int i : order) {
    if (distances[i] <= 2 * distances[order[count / 2]]) kept.push_back(std::move(models[i]));
  }
  return kept;
}

Model Average(std::span<const Model> members) {
  int n = 0, h = 0, g = 0;
  for (const Model& member : members) {
    n += member.states();
    h += member.advance.units();
    g += member.sense.units();
  }
  const int m = members[0].inputs(), p = members[0].outputs();
  Model whole = Model::Zero(n, m, p, h, g);
  whole.delay = members[0].delay;
  whole.starts.resize(n, members[0].starts.cols());
  whole.visited.resize(n + m + 1, members[0].visited.cols());
  whole.visited.bottomRows(m + 1) = members[0].visited.bottomRows(m + 1);
  const double share = 1.0 / members.size();
  n = h = g = 0;
  for (const Model& member : members) {
    Place(member.advance, member.states(), n, n, h, 1, whole.advance);
    Place(member.sense, member.states(), n, 0, g, share, whole.sense);
    whole.D += share * member.D;
    whole.starts.middleRows(n, member.states()) = member.starts;
    whole.visited.middleRows(n, member.states()) = member.visited.topRows(member.states());
    n += member.states();
    h += member.advance.units();
    g += member.sense.units();
  }
  return whole;
}

}  // namespace flyball
