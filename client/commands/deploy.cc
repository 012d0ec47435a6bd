#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/api/operands.h"
#include "client/commands/commands.h"
#include "client/commands/shared/new_run.h"
#include "client/commands/shared/overrides.h"
#include "client/commands/shared/references.h"

namespace flyball {
namespace {

// In place of a policy, the hand-tuned PID of the rig file.
constexpr char kOwnPid[] = "rig-pid";

// The gateway checks this too, but a policy file that it would refuse should not be stored.
absl::StatusOr<Policy> LoadPolicyFor(const Arguments& arguments, const std::string& word,
                                     const Rig& rig) {
  ASSIGN_OR_RETURN(Policy policy, LoadPolicy(arguments, word));
  const bool alike = policy.signature.outputs.size() == rig.outputs.size();
  if (!alike || !arguments.Has("--allow-other-rig")) {
    RETURN_IF_ERROR(CheckSameRig(policy.signature, rig));
  }
  return policy;
}

absl::StatusOr<std::vector<Track>> TracksOf(const Arguments& arguments, const Rig& rig) {
  if (const std::string word = arguments.Text("POLICY"); word != kOwnPid) {
    ASSIGN_OR_RETURN(const Policy policy, LoadPolicyFor(arguments, word, rig));
    return policy.tracks;
  }
  if (!rig.task.tracks.empty()) return rig.task.tracks;
  return absl::InvalidArgumentError("The rig file needs a [[task.track]] for its PID to follow.");
}

absl::Status Deploy(const Arguments& arguments) {
  const std::string word = arguments.Text("--rig");
  ASSIGN_OR_RETURN(const RigFile file, LoadRig(arguments, word));
  const Rig& rig = file.rig;
  ASSIGN_OR_RETURN(v1::RunSpec spec, TimedSpec(arguments, word));
  ASSIGN_OR_RETURN(const std::vector<Track> tracks, TracksOf(arguments, rig));
  const std::vector<Signal> tracked = TrackedOutputs(SignatureOf(rig), tracks);
  v1::Deployment& plan = *spec.mutable_deployment();
  ASSIGN_OR_RETURN(*plan.mutable_references(), ReferencesFrom(arguments, tracked, rig.period_s));
  for (const Signal& output : tracked) {
    if (std::ranges::count(plan.references(), output.name, &v1::Reference::output) > 0) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("%s needs a reference: --setpoint %s=VALUE, or --steps, --ramps, "
                        "--expression or --profile.",
                        output.name, output.name));
  }
  if (arguments.Text("POLICY") != kOwnPid) plan.set_policy(arguments.Text("POLICY"));
  if (arguments.Has("--shadow")) {
    plan.set_shadow_policy(arguments.Text("--shadow"));
    RETURN_IF_ERROR(LoadPolicyFor(arguments, plan.shadow_policy(), rig).status());
  }
  *plan.mutable_overrides() = OverridesFrom(arguments);
  return Conduct(arguments, word, rig, spec,
                 [](const std::string& id) { return "flyball report " + id; });
}

}  // namespace

std::vector<Command> DeployCommands() {
  return {
      {.name = "deploy",
       .summary = "Run a policy on a rig",
       .details = "Every tracked output needs a reference. Ctrl-C stops the run, every end writes "
                  "the safe values, and a trip gives exit status 3. Overrides are stored with the "
                  "run, and none widens the rig file's limits.",
       .example = "flyball deploy policy-1 --rig tank.toml --setpoint level=2 --duration 30s\n"
                  "flyball deploy tank.policy --rig tank --steps level=0:1,20s:2.5 --duration 1m\n"
                  "flyball deploy latest --rig tank --expression 'level=2+sin(t/5)' --duration 1m",
       .parameters = Join(
           {{{"POLICY", absl::StrCat(kModelHelp, "; or `", kOwnPid, "` for the rig file's own PID"),
              Takes::kPath, kRequired},
             {"--rig RIG", kRigHelp, Takes::kPath, kRequired}},
            ReferenceParameters(),
            RunParameters(),
            {{"--shadow POLICY", "Also log what this policy would command", Takes::kPath}},
            OverrideParameters()}),
       .run = Deploy},
  };
}

}  // namespace flyball
