#include "control/learning/identification/ensemble.h"

#include <algorithm>
#include <array>

#include "control/learning/identification/reshape.h"
#include "control/learning/numerics/parallel.h"
#include "control/runtime/twin.h"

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

// The best candidate of another order or delay, if its score is close.
std::optional<Model> RunnerUp(const std::vector<Candidate>& field, const Criterion& criterion) {
  const Model& best = field[0].model;
  const auto other = std::ranges::find_if(field, [&](const Candidate& one) {
    return one.model.states() != best.states() || one.model.delay != best.delay;
  });
  if (other == field.end() || other->score > field[0].score + 2 * criterion.weight_price) {
    return std::nullopt;
  }
  return other->model;
}

}  // namespace

std::optional<Candidate> Latest(const Candidate& best, const Criterion& criterion, int most_delay,
                                const Context& context) {
  std::optional<Candidate> latest;
  most_delay = std::min(most_delay, kMaxTwinDelay);
  Model later = best.model;
  for (int extra = 1; later.delay < most_delay; extra *= 2) {
    later.delay = std::min(best.model.delay + extra, most_delay);
    Candidate fit = best.Changed(later);
    fit.rival = best.score + 4 * criterion.weight_price;
    fit = Fit(fit, criterion, 6, context);
    if (!(fit.score < fit.rival)) break;
    latest = fit;
    later = fit.model;
  }
  return latest;
}

std::vector<Model> DrawEnsemble(const std::vector<Candidate>& field, const Criterion& criterion,
                                double swing, const Context& context) {
  std::array<std::optional<Model>, kHalves.size() + 2> drawn;
  ParallelFor(context, kHalves.size() + 1, [&](int i) {
    const int most_delay = field[0].model.delay + 1 + static_cast<int>(swing / 8);
    if (i < kHalves.size()) {
      drawn[i] = RefitHalf(field[0], criterion, kHalves[i], context);
    } else if (const auto latest = Latest(field[0], criterion, most_delay, context)) {
      drawn[i] = latest->model;
    }
  });
  drawn.back() = RunnerUp(field, criterion);
  std::vector<Model> members;
  for (const std::optional<Model>& model : drawn) {
    if (model) members.push_back(Standardise(*model, criterion.data));
  }
  return members;
}

}  // namespace flyball
