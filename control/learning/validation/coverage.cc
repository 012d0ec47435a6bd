#include "control/learning/validation/coverage.h"

#include <algorithm>

#include "control/learning/model/twin_model.h"

namespace flyball {
namespace {

constexpr double kEnoughCoverage = 0.8;

double Share(const Track& track, double low, double high) {
  return std::max(0.0, std::min(high, track.max) - std::max(low, track.min)) / track.span();
}

// The least share of a track's range that lies between the recordings' extremes.
double Coverage(const Rig& rig, std::span<const Segment> segments) {
  double least = 1;
  for (const Track& track : rig.task.tracks) {
    double low = INFINITY, high = -INFINITY;
    for (const Segment& segment : segments) {
      low = std::min(low, segment.y.row(track.output).minCoeff());
      high = std::max(high, segment.y.row(track.output).maxCoeff());
    }
    least = std::min(least, Share(track, low, high));
  }
  return least;
}

// The least share of a track's range over which the twin can be held.
double Reach(const Rig& rig, const Twin& twin) {
  const TwinModel model(twin);
  const Vector low = model.OperatingPoint(rig, 0.0).y, high = model.OperatingPoint(rig, 1.0).y;
  double least = 1;
  for (const Track& track : rig.task.tracks) {
    const int i = track.output;
    least =
        std::min(least, Share(track, model.TrueOutput(i, low[i]), model.TrueOutput(i, high[i])));
  }
  return least;
}

// The twin's tangent in the middle of the recordings.
Twin Linearised(Twin twin) {
  const int n = twin.states(), m = twin.signature.inputs.size(), p = twin.signature.outputs.size();
  const Linearisation middle = TwinModel(twin).Linearise(Vector::Zero(n), Vector::Zero(m));
  Matrix F(n, n + m + 1), C(p, n + 1);
  F << middle.A, middle.B, middle.next;
  C << middle.C, middle.y;
  twin.tables[FB_TWIN_F] = ToTable("twin_F", F);
  twin.tables[FB_TWIN_C] = ToTable("twin_C", C);
  std::ranges::fill(twin.tables[FB_TWIN_W1].values, 0.0);
  std::ranges::fill(twin.tables[FB_TWIN_V1].values, 0.0);
  return twin;
}

}  // namespace

void AllowForUncoveredRange(const Rig& rig, std::span<const Segment> segments,
                            Identification& identification, Report& report) {
  const double coverage = Coverage(rig, segments);
  if (rig.task.irl || coverage >= kEnoughCoverage) return;
  identification.doubt = 1 - coverage / kEnoughCoverage;
  Twin other = Linearised(identification.twin);
  if (Reach(rig, other) > Reach(rig, identification.twin) + 0.1) {
    std::swap(other, identification.twin);
    report.notes.emplace_back(
        "Outside the recorded range the twin flattens out, so the controller uses its tangent.");
  }
  identification.ensemble.push_back(std::move(other));
}

}  // namespace flyball
