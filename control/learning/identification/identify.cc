#include "control/learning/identification/identify.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "control/learning/data/inspect.h"
#include "control/learning/data/lags.h"
#include "control/learning/identification/assess.h"
#include "control/learning/identification/predictor.h"
#include "control/learning/identification/reshape.h"
#include "control/learning/identification/search.h"
#include "control/learning/numerics/parallel.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr int kMostSignals = 32;  // Inputs, and outputs.

Twin ToTwin(const Rig& rig, Model model, const Dataset& data) {
  model = Standardise(std::move(model), data);
  const Signals& signals = *data.signals;
  const Matrix errors = Predict(model, data).errors;
  Matrix noise = Gram(errors) / errors.cols();
  noise.diagonal() = 1.001 * noise.diagonal() + signals.least_error.cwiseAbs2();
  return {SignatureOf(rig),
          {ToTable("twin_u_scale", signals.u_scale), ToTable("twin_y_scale", signals.y_scale),
           ToTable("twin_delay", Matrix::Constant(1, 1, model.delay)),
           ToTable("twin_F", model.advance.L), ToTable("twin_W1", model.advance.O),
           ToTable("twin_W2", model.advance.H), ToTable("twin_C", model.sense.L),
           ToTable("twin_V1", model.sense.O), ToTable("twin_V2", model.sense.H),
           ToTable("twin_K", model.K), ToTable("twin_noise", noise), ToTable("twin_D", model.D),
           ToTable("twin_clip", signals.clip)}};
}

// Refits on halves of the data. Such fits scatter about as far as the twin may be from the truth,
// whatever the noise's colour and however wrong the twin's structure.
std::vector<Twin> RefitHalves(const Rig& rig, const Candidate& best, const Criterion& whole,
                              const Context& context) {
  constexpr std::array<unsigned, 4> kHalves = {0b01100110, 0b10011001, 0b00111100, 0b11000011};
  std::vector<Twin> twins(kHalves.size());
  ParallelFor(context, kHalves.size(), [&](int i) {
    Criterion half = whole;
    for (int k = 0; k < half.data.size(); ++k) {
      half.data.weights[k] = kHalves[i] >> (8 * k / half.data.size()) & 1 ? 1.9 : 0.1;
    }
    twins[i] = ToTwin(rig, Fit(best, half, 5, context).model, whole.data);
  });
  return twins;
}

}  // namespace

absl::StatusOr<Identification> Identify(const Rig& rig, std::span<const Segment> segments,
                                        Purpose purpose, std::uint64_t seed,
                                        const Context& context) {
  if (std::max(rig.inputs.size(), rig.outputs.size()) > kMostSignals) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "a twin can have at most %d inputs and %d outputs. Split the rig into its loops",
        kMostSignals, kMostSignals));
  }
  RETURN_IF_ERROR(CheckInformative(rig, segments));
  const Signals signals(segments);
  const int delay = EstimateDelay(signals.Segments());
  const Dataset data = Dataset::Choose(signals, 6000, delay);
  if (data.size() < 30) {
    return absl::FailedPreconditionError(
        "gaps break the data into pieces that are too short to show the rig's dynamics. Check the "
        "link and the logger, and record again");
  }
  const Criterion held{data.HoldOut()}, whole{data};
  Search search(held, 1.0 * 1e9 * signals.y.rows() * (purpose == Purpose::kControl ? 1 : 4), seed,
                context);
  std::vector<Candidate> field = search.FitLinear(delay);
  if (!field.empty()) field = search.Climb(search.Race(field));
  RETURN_IF_ERROR(context.Checkpoint("fitting the twin", 1));
  if (field.empty()) {
    return absl::FailedPreconditionError(
        "no twin could follow the data. Check that the columns are the rig's signals, and record "
        "again with larger moves of the inputs");
  }

  Identification result;
  result.explained = Explained(field[0].model, held.data);
  ReportHeldOut(rig, field[0].model, held.data, result.report);
  const Candidate best = Fit(field[0], whole, 15, context);
  ReportModel(rig, best.model, data, result.report);
  for (int i = 0; i < rig.outputs.size(); ++i) {
    result.report.figures.push_back(
        {absl::StrCat("twin.", rig.outputs[i].name, ".explained"), 100 * result.explained[i], "%"});
  }
  result.twin = ToTwin(rig, best.model, data);
  result.ensemble = RefitHalves(rig, best, whole, context);
  RETURN_IF_ERROR(context.Checkpoint("fitting the twin", 1));
  return result;
}

}  // namespace flyball
