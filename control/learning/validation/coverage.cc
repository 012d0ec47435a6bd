#include "control/learning/validation/coverage.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "control/learning/model/twin_model.h"

namespace flyball {
namespace {

constexpr double kEnoughCoverage = 0.8;
constexpr double kLeastReach = 0.2;

double Share(const Track& track, double low, double high) {
  return std::max(0.0, std::min(high, track.max) - std::max(low, track.min)) / track.span();
}

}  // namespace

double Doubt(const Rig& rig, std::span<const Segment> segments) {
  double least = kEnoughCoverage;
  for (const Track& track : rig.task.tracks) {
    double low = INFINITY, high = -INFINITY;
    for (const Segment& segment : segments) {
      low = std::min(low, segment.y.row(track.output).minCoeff());
      high = std::max(high, segment.y.row(track.output).maxCoeff());
    }
    least = std::min(least, Share(track, low, high));
  }
  return 1 - least / kEnoughCoverage;
}

Outcome<Report> CheckReach(const Rig& rig, const Twin& twin) {
  const TwinModel model(twin);
  const Vector low = model.Tracked(rig, model.OperatingPoint(rig, 0.0));
  const Vector high = model.Tracked(rig, model.OperatingPoint(rig, 1.0));
  Report report;
  for (int j = 0; j < low.size() && low.size() <= model.inputs(); ++j) {
    const Track& track = rig.task.tracks[j];
    const std::string fact = absl::StrFormat(
        "twin says that the inputs can hold %s only from %.3g to %.3g, where the task asks for %g "
        "to %g. Narrow the task's range, widen the limits and bands, or record a wider range.",
        rig.outputs[track.output].name, low[j], high[j], track.min, track.max);
    const double share = Share(track, low[j], high[j]);
    if (share < kLeastReach) return Refusal{"the " + fact};
    if (share < 0.9) report.warnings.push_back("The " + fact);
  }
  return report;
}

}  // namespace flyball
