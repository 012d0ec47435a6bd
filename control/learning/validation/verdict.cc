#include "control/learning/validation/verdict.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "control/learning/numerics/parallel.h"
#include "control/learning/validation/course.h"
#include "control/rig/status.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

constexpr double kLeastExplained = 0.5;
constexpr double kLeastReach = 0.2;  // Share of a track's range that the inputs must command.

struct RequiredMargin {
  Mismatch mismatch;
  std::string where;
};

std::vector<RequiredMargin> RequiredMargins(double doubt) {
  const double more = 0.3 + 0.9 * doubt, less = 0.2, later = 0.5 + 1.5 * doubt;
  return {{{.gain = 1 + more},
           absl::StrFormat("if the rig's gain is %.0f %% above the twin's", 100 * more)},
          {{.gain = 1 - less},
           absl::StrFormat("if the rig's gain is %.0f %% below the twin's", 100 * less)},
          {{.delay = later},
           absl::StrFormat("if the rig has %.1f samples more delay than the twin", later)}};
}

}  // namespace

absl::Status CheckControllable(const Rig& rig, const Identification& identification,
                               Report& report) {
  const TwinModel model(identification.twin);
  const int t = rig.task.tracks.size();
  for (int j = 0; j < t; ++j) {
    const Track& track = rig.task.tracks[j];
    const std::string& name = rig.outputs[track.output].name;
    if (const double explained = identification.explained[track.output];
        !(explained >= kLeastExplained)) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "the inputs explain only %.0f %% of the motion of %s in held-out data, so it seems "
          "unrelated to them. Check the wiring and the columns, or record with larger moves.",
          100 * std::max(0.0, explained), name));
    }
    if (rig.task.irl || t > model.inputs()) continue;
    const auto reach = [&](double position) {
      const Linearisation point = model.OperatingPoint(rig, position);
      return model.TrueOutput(track.output, point.y[track.output]);
    };
    const double low = std::max(reach(0), track.min), high = std::min(reach(1), track.max);
    const std::string fact = absl::StrFormat(
        "the twin says that the inputs can hold %s only from %.3g to %.3g, where the task asks for "
        "%g to %g. Narrow the task's range, widen the limits and bands, or record a wider range.",
        name, reach(0), reach(1), track.min, track.max);
    if (high - low < kLeastReach * track.span()) return absl::FailedPreconditionError(fact);
    if (high - low < 0.9 * track.span()) report.warnings.push_back("T" + fact.substr(1));
  }
  return absl::OkStatus();
}

absl::StatusOr<Judgement> Judge(const Policy& policy, const Rig& rig,
                                const Identification& identification, std::uint64_t seed,
                                const Context& context) {
  RETURN_IF_ERROR(context.Checkpoint("validating", 0));
  ASSIGN_OR_RETURN(const auto nominal, PolicyController::Create(policy));
  const Course course(rig, identification.twin, seed);
  const int hold = course.FindHold(*nominal);
  const auto rejected = [&](const std::string& fault, const std::string& where) {
    return Judgement{{false, absl::StrFormat("%s %s. Record for longer and over the whole of the "
                                             "task's range, or ask for a gentler response.",
                                             fault, where)},
                     hold};
  };
  if (const auto fault = course.TourFault(*nominal, hold)) {
    return rejected(*fault, "in closed loop on the twin");
  }

  const std::vector<RequiredMargin> margins = RequiredMargins(identification.doubt);
  const int members = identification.ensemble.size();
  std::vector<std::optional<std::string>> faults(members + margins.size());
  ParallelFor(context, faults.size(), [&](int i) {
    const auto controller = *PolicyController::Create(policy);
    faults[i] =
        i < members
            ? Course(rig, identification.ensemble[i], seed + i + 1).TourFault(*controller, hold)
            : course.NudgeFault(*controller, hold, margins[i - members].mismatch);
  });
  for (int i = 0; i < faults.size(); ++i) {
    if (!faults[i]) continue;
    return rejected(*faults[i], i < members ? "on a twin that the recording cannot rule out"
                                            : margins[i - members].where);
  }
  return Judgement{{.accepted = true}, hold};
}

}  // namespace flyball
