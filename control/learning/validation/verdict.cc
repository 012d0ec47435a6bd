#include "control/learning/validation/verdict.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "control/learning/numerics/parallel.h"
#include "control/learning/validation/course.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

constexpr double kLeastExplained = 0.5;
constexpr double kFewLevels = 20;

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

// Rounding swallows the small moves of a gentle controller.
std::string Advice(const Rig& rig) {
  for (const Input& input : rig.inputs) {
    const double levels = 1 + std::round(input.span() / input.resolution.step);
    if (levels > kFewLevels) continue;
    return absl::StrFormat(
        "The link gives %s only %.0f levels, so small moves of it are lost. Ask for a more "
        "aggressive response, or give it a register with finer steps.",
        input.name, levels);
  }
  return "Record for longer and over the whole of the task's range, or ask for a gentler response.";
}

}  // namespace

std::optional<Refusal> CheckExplained(const Rig& rig, const Identification& identification) {
  for (const Track& track : rig.task.tracks) {
    const double explained = identification.explained[track.output];
    if (explained >= kLeastExplained) continue;
    return Refusal{absl::StrFormat(
        "the inputs explain only %.0f %% of the motion of %s in held-out data, so it seems "
        "unrelated to them. Check the wiring and the columns, or record with larger moves.",
        100 * std::max(0.0, explained), rig.outputs[track.output].name)};
  }
  return std::nullopt;
}

absl::StatusOr<Judgement> Judge(const Policy& policy, const Rig& rig,
                                const Identification& identification, std::uint64_t seed,
                                const Context& context) {
  RETURN_IF_ERROR(context.Checkpoint("validating", 0));
  ASSIGN_OR_RETURN(const auto nominal, PolicyController::Create(policy));
  const std::unique_ptr<Course> course = CourseFor(rig, identification.twin, seed);
  const int hold = course->FindHold(*nominal);
  const auto rejected = [&](const std::string& fault, const std::string& where) {
    return Judgement{{false, absl::StrFormat("%s %s. %s", fault, where, Advice(rig))}, hold};
  };
  if (const auto fault = course->Attempt(*nominal, hold)) {
    return rejected(*fault, "in closed loop on the twin");
  }

  const std::vector<RequiredMargin> margins = RequiredMargins(identification.doubt);
  const int members = identification.ensemble.size();
  std::vector<std::optional<std::string>> faults(members + margins.size());
  ParallelFor(context, faults.size(), [&](int i) {
    const auto controller = *PolicyController::Create(policy);
    faults[i] =
        i < members
            ? CourseFor(rig, identification.ensemble[i], seed + i + 1)->Attempt(*controller, hold)
            : course->Attempt(*controller, hold, margins[i - members].mismatch);
  });
  for (int i = 0; i < faults.size(); ++i) {
    if (!faults[i]) continue;
    return rejected(*faults[i], i < members ? "on a twin that the recording cannot rule out"
                                            : margins[i - members].where);
  }
  return Judgement{{.accepted = true}, hold};
}

}  // namespace flyball
