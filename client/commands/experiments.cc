// The commands that move a rig: `record`, `deploy`, and those that change a deployment.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/api/operands.h"
#include "client/api/query.h"
#include "client/api/references.h"
#include "client/api/rig_session.h"
#include "client/api/samples.h"
#include "client/views/item.h"
#include "client/views/run.h"
#include "control/rig/number.h"
#include "flyball/v1/runs.grpc.pb.h"
#include "proto/convert.h"

namespace flyball {
namespace {

// In place of a policy, the hand-tuned PID of the rig file.
constexpr char kOwnPid[] = "rig-pid";

absl::StatusOr<v1::RunSpec> TimedSpec(const Arguments& arguments, const std::string& rig) {
  if (arguments.Has("--duration") == arguments.Has("--until-stopped")) {
    return absl::InvalidArgumentError("Give either --duration, such as 60s, or --until-stopped.");
  }
  if (arguments.Has("--detach") && NamesFile(rig)) {
    return absl::InvalidArgumentError(
        "A rig file's gateway ends with this command. To detach, start `flyball-gateway RIG_FILE` "
        "and give the rig's name.");
  }
  v1::RunSpec spec;
  spec.set_duration_s(arguments.Seconds("--duration").value_or(0));
  spec.set_until_stopped(arguments.Has("--until-stopped"));
  return spec;
}

absl::Status ConfirmRun(const Arguments& arguments, const Rig& rig, const v1::RunSpec& spec) {
  std::vector<std::string> inputs;
  for (const Input& input : rig.inputs) {
    inputs.push_back(absl::StrFormat("%s (%s to %s)", input.name, Rounded(input.min),
                                     WithUnit(input.max, input.unit)));
  }
  return Confirm(
      arguments,
      absl::StrFormat("This moves %s on %s %s. Go on?", absl::StrJoin(inputs, ", "), rig.name,
                      spec.until_stopped() ? "until it is stopped"
                                           : "for " + FormatSeconds(spec.duration_s())));
}

void PrintOutcome(const Arguments& arguments, const Connection& server, const v1::Run& run) {
  const bool inspect = run.spec().has_recording() && run.samples() > 0;
  const v1::Report report = inspect ? InspectNew(server, run.meta().id()) : v1::Report();
  PrintDataReport(report);
  if (arguments.json()) {
    PrintJson(ItemJson(run).With({{"report", inspect ? Json(report) : Json()}}));
    return;
  }
  Print(Summary(run));
  if (run.spec().has_deployment()) PrintMetrics(run);
}

// Confirms, starts and follows a run. `next` suggests what to do with its id.
absl::Status Conduct(const Arguments& arguments, const std::string& rig_word, const Rig& rig,
                     v1::RunSpec spec, const std::function<std::string(const std::string&)>& next) {
  RETURN_IF_ERROR(ConfirmRun(arguments, rig, spec));
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  ASSIGN_OR_RETURN(RigSession session, RigSession::Open(arguments, server, rig_word));
  if (spec.has_deployment()) {
    v1::Deployment& plan = *spec.mutable_deployment();
    ASSIGN_OR_RETURN(*plan.mutable_policy(), PolicyId(server, plan.policy()));
    ASSIGN_OR_RETURN(*plan.mutable_shadow_policy(), PolicyId(server, plan.shadow_policy()));
  }
  ASSIGN_OR_RETURN(const v1::Run started, session.Start(spec, LabelsFrom(arguments)));
  const std::string& id = started.meta().id();
  if (arguments.Has("--detach")) {
    arguments.json() ? PrintJson(ItemJson(started)) : Print(absl::StrCat("Started ", id, "."));
    SuggestNext(arguments, "flyball watch " + id);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const v1::Run run, session.Follow(started));
  PrintOutcome(arguments, server, run);
  RETURN_IF_ERROR(RunResult(run));
  SuggestNext(arguments, next(id));
  return absl::OkStatus();
}

absl::StatusOr<v1::Excitation> ExcitationFrom(const Arguments& arguments) {
  v1::Excitation excitation;
  v1::Excitation::Kind kind = v1::Excitation::AUTO;
  const std::string name = arguments.Text("--excitation", "auto");
  if (!v1::Excitation::Kind_Parse(absl::AsciiStrToUpper(name), &kind)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--excitation takes auto, steps, prbs, multisine or chirp, not \"", name, "\"."));
  }
  excitation.set_kind(kind);
  excitation.set_seed(arguments.Count("--seed").value_or(0));
  if (const auto value = arguments.Number("--amplitude")) excitation.set_amplitude(*value);
  if (const auto value = arguments.Seconds("--hold")) excitation.set_hold_s(*value);
  if (const auto value = arguments.Number("--min-hz")) excitation.set_min_hz(*value);
  if (const auto value = arguments.Number("--max-hz")) excitation.set_max_hz(*value);
  ASSIGN_OR_RETURN(const auto ranges, arguments.Pairs("--range"));
  for (const auto& [input, text] : ranges) {
    const std::pair<std::string, std::string> ends = absl::StrSplit(text, absl::MaxSplits(':', 1));
    const std::optional<double> min = ParseNumber(ends.first), max = ParseNumber(ends.second);
    if (!min || !max) {
      return absl::InvalidArgumentError(
          absl::StrCat("--range takes two numbers, as in ", input, "=2:8, not \"", text, "\"."));
    }
    v1::Excitation::Range& range = *excitation.add_ranges();
    range.set_input(input);
    range.set_min(*min);
    range.set_max(*max);
  }
  return excitation;
}

absl::Status Record(const Arguments& arguments) {
  const std::string word = arguments.Text("RIG");
  ASSIGN_OR_RETURN(const RigFile file, LoadRig(arguments, word));
  ASSIGN_OR_RETURN(v1::RunSpec spec, TimedSpec(arguments, word));
  ASSIGN_OR_RETURN(*spec.mutable_recording(), ExcitationFrom(arguments));
  return Conduct(arguments, word, file.rig, spec, [&](const std::string& id) {
    return absl::StrCat(file.rig.task.tracks.empty() ? "flyball identify " : "flyball train ", id,
                        " --rig ", ShellWord(word));
  });
}

v1::Overrides OverridesFrom(const Arguments& arguments) {
  v1::Overrides overrides;
  overrides.set_rejected_policy(arguments.Has("--allow-rejected"));
  overrides.set_untrained_references(arguments.Has("--allow-untrained"));
  overrides.set_other_rig(arguments.Has("--allow-other-rig"));
  return overrides;
}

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

// A deployment in progress, and a change to it.
struct Target {
  Connection server;
  v1::Run run;
  v1::Change change;

  static absl::StatusOr<Target> Find(const Arguments& arguments) {
    ASSIGN_OR_RETURN(Connection server, Connection::Open(arguments));
    ASSIGN_OR_RETURN(v1::Run run, FindRun(server, arguments.Text("RIG")));
    if (run.spec().has_deployment() && run.state() == v1::Run::RUNNING) {
      return Target{std::move(server), std::move(run)};
    }
    return absl::FailedPreconditionError(run.meta().id() + " is not a deployment in progress.");
  }

  absl::Status Apply(const Arguments& arguments) const {
    v1::AdjustRunRequest request;
    request.set_id(run.meta().id());
    *request.mutable_change() = change;
    *request.mutable_change()->mutable_overrides() = OverridesFrom(arguments);
    ASSIGN_OR_RETURN(const v1::Run changed, server.Call(&v1::Runs::Stub::Adjust, request));
    const std::string controller = changed.policy().empty() ? "the rig's PID" : changed.policy();
    arguments.json()
        ? PrintJson(ItemJson(changed))
        : Print(absl::StrFormat("Changed %s, with %s in control.", request.id(), controller));
    SuggestNext(arguments, "flyball watch " + request.id());
    return absl::OkStatus();
  }
};

absl::Status Adjust(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Target target, Target::Find(arguments));
  const Signature signature = FromProto(target.run.signature());
  References& references = *target.change.mutable_references()->mutable_references();
  ASSIGN_OR_RETURN(
      references,
      ReferencesFrom(arguments, TrackedOutputs(signature, FromProto(target.run.tracks())),
                     signature.period_s));
  if (references.empty()) {
    return absl::InvalidArgumentError(
        "Give --setpoint, --steps, --ramps, --expression or --profile.");
  }
  return target.Apply(arguments);
}

absl::Status Swap(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Target target, Target::Find(arguments));
  ASSIGN_OR_RETURN(*target.change.mutable_swap_policy(),
                   PolicyId(target.server, arguments.Text("POLICY")));
  return target.Apply(arguments);
}

absl::Status RollBack(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Target target, Target::Find(arguments));
  target.change.set_roll_back(true);
  return target.Apply(arguments);
}

absl::Status Shadow(const Arguments& arguments) {
  ASSIGN_OR_RETURN(Target target, Target::Find(arguments));
  ASSIGN_OR_RETURN(*target.change.mutable_shadow_policy(),
                   PolicyId(target.server, arguments.Text("POLICY")));
  return target.Apply(arguments);
}

std::vector<Parameter> RunParameters() {
  return Join(
      {{{"--duration DURATION", "How long it runs, such as 60s or 2h", Takes::kDuration},
        {"--until-stopped", "Run with no time limit", Takes::kNothing},
        {"--detach", "Return once it has started (for a rig given by name)", Takes::kNothing},
        kYesOption},
       LabelParameters()});
}

std::vector<Parameter> OverrideParameters() {
  return {
      {"--allow-untrained", "Allow references outside the trained range", Takes::kNothing},
      {"--allow-rejected", "Allow a policy that failed validation", Takes::kNothing},
      {"--allow-other-rig", "Allow a policy whose names, units or period differ", Takes::kNothing}};
}

constexpr char kRigHelp[] = "A rig file, or the name of a connected rig";
constexpr char kPolicyHelp[] = "A file, an id, a name, a tag or `latest`";

}  // namespace

std::vector<Command> RecordCommands() {
  return {{
      .name = "record",
      .summary = "Run a bounded excitation experiment and store it",
      .details = "By default it starts small, finds the rig's time scale and gain, covers the "
                 "task's range, and backs off before an output reaches its limit. Ctrl-C stops it.",
      .example = "flyball record tank.toml --duration 60s\n"
                 "flyball record tank --duration 5m --excitation prbs --range inflow=4:9 --hold 2s",
      .parameters =
          Join({{{"RIG", kRigHelp, Takes::kPath, kRequired}},
                RunParameters(),
                {{"--excitation KIND", "auto (the default), steps, prbs, multisine or chirp"},
                 {"--range INPUT=MIN:MAX...", "Use only this part of an input's range"},
                 {"--amplitude SHARE", "Peak to peak, from 0 to 1 of each range", Takes::kNumber},
                 {"--hold DURATION", "The length of a step or a bit", Takes::kDuration},
                 {"--min-hz HZ", "The lowest frequency of a multisine or a chirp", Takes::kNumber},
                 {"--max-hz HZ", "The highest", Takes::kNumber},
                 {"--seed N", "Another seed gives another sequence", Takes::kCount}}}),
      .run = Record,
  }};
}

std::vector<Command> DeployCommands() {
  const Parameter rig = {"RIG", "A rig's name or file, or its run", Takes::kPath, kRequired};
  return {
      {.name = "deploy",
       .summary = "Run a policy on a rig",
       .details = "Every tracked output needs a reference. Ctrl-C stops the run, every end writes "
                  "the safe values, and a trip gives exit status 3. Overrides are stored with the "
                  "run, and none widens the rig file's limits.",
       .example = "flyball deploy policy-1 --rig tank.toml --setpoint level=2 --duration 30s\n"
                  "flyball deploy tank.policy --rig tank --steps level=0:1,20s:2.5 --duration 1m\n"
                  "flyball deploy latest --rig tank --expression 'level=2+sin(t/5)' --duration 1m",
       .parameters =
           Join({{{"POLICY",
                   absl::StrCat(kPolicyHelp, "; or `", kOwnPid, "` for the rig file's own PID"),
                   Takes::kPath, kRequired},
                  {"--rig RIG", kRigHelp, Takes::kPath, kRequired}},
                 ReferenceParameters(),
                 RunParameters(),
                 {{"--shadow POLICY", "Also log what this policy would command", Takes::kPath}},
                 OverrideParameters()}),
       .run = Deploy},
      {.name = "adjust",
       .summary = "Change the references of a deployment in progress",
       .details = "Times count from the change. Outputs that are not named keep their references.",
       .example = "flyball adjust tank --setpoint level=3",
       .parameters = Join({{rig}, ReferenceParameters(), {OverrideParameters().front()}}),
       .run = Adjust},
      {.name = "swap",
       .summary = "Hand a deployment in progress to another policy, without a bump",
       .example = "flyball swap tank policy-2",
       .parameters =
           Join({{rig, {"POLICY", kPolicyHelp, Takes::kPath, kRequired}}, OverrideParameters()}),
       .run = Swap},
      {.name = "rollback",
       .summary = "Hand it back to the policy from before the last swap",
       .example = "flyball rollback tank",
       .parameters = Join({{rig}, OverrideParameters()}),
       .run = RollBack},
      {.name = "shadow",
       .summary = "Log what a policy would command, while another stays in control",
       .example = "flyball shadow tank policy-2",
       .parameters = Join({{rig, {"POLICY", "Leave it out to end the shadowing", Takes::kPath}},
                           OverrideParameters()}),
       .run = Shadow},
  };
}

}  // namespace flyball
