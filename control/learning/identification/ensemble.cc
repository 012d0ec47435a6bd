#include "control/learning/identification/ensemble.h"

#include <algorithm>
#include <array>

#include "control/learning/identification/reshape.h"
#include "control/learning/identification/search.h"
#include "control/learning/numerics/parallel.h"

namespace flyball {
namespace {

// Which eighths of the data each refit favours.
constexpr std::array<unsigned, 4> kHalves = {0b01100110, 0b10011001, 0b00111100, 0b11000011};

// Refits to halves of the data scatter about as far as the model may be from the truth, whatever
// the noise's colour and however wrong the model's structure.
Model RefitHalf(const Candidate& best, Criterion criterion, unsigned eighths,
                const Context& context) {
  Vector& weights = criterion.data.weights;
  for (Eigen::Index k = 0; k < weights.size(); ++k) {
    weights[k] = (eighths >> (8 * k / weights.size()) & 1) != 0 ? 1.9 : 0.1;
  }
  return Refit(best, criterion, 5, context);
}

}  // namespace

std::vector<Model> DrawEnsemble(const std::vector<Candidate>& field, const Criterion& criterion,
                                double swing, const Context& context) {
  const Candidate& best = field[0];
  std::vector<Model> members(kHalves.size() + 1);
  ParallelFor(context, members.size(), [&](int i) {
    // A fast controller depends on just the start of the response.
    const int latest = best.model.delay + 1 + static_cast<int>(swing / 8);
    members[i] = i < kHalves.size() ? RefitHalf(best, criterion, kHalves[i], context)
                                    : ShiftDelay(best, latest, criterion, context).model;
  });
  if (members.back().delay == best.model.delay) members.pop_back();
  const auto runner_up = std::ranges::find_if(field, [&](const Candidate& one) {
    return one.model.states() != best.model.states() || one.model.delay != best.model.delay;
  });
  if (runner_up != field.end() && runner_up->score <= best.score + 2 * criterion.weight_price) {
    members.push_back(runner_up->model);
  }
  for (Model& member : members) member = Standardise(std::move(member), criterion.data);
  return members;
}

}  // namespace flyball
