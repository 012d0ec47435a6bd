// The commands that reach a gateway on this machine with no server: probe, stop and reset.
#include <google/protobuf/text_format.h>

#include "client/api/operands.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/gateway/gateway_child.h"
#include "client/gateway/nearby_gateway.h"
#include "control/rig/number.h"
#include "flyball/v1/rigs.grpc.pb.h"

namespace flyball {
namespace {

// How long a server may take over a stop that the gateway on this machine could also carry out.
constexpr std::chrono::milliseconds kServerPatience(500);

struct Target {
  std::string name;
  GatewayFolder folder;
  std::optional<NearbyGateway> gateway;
  bool is_file = false;
};

absl::StatusOr<Target> FindTarget(const std::string& word) {
  // By its path first, so that a run can be stopped while its rig file is being edited.
  std::optional<NearbyGateway> gateway =
      NamesFile(word) ? NearbyGateway::Serving(word) : std::nullopt;
  ASSIGN_OR_RETURN(
      const std::string name,
      gateway ? absl::StatusOr<std::string>(gateway->description().rig_name()) : RigName(word));
  ASSIGN_OR_RETURN(GatewayFolder folder, GatewayFolder::For(name));
  if (!gateway) gateway = NearbyGateway::In(folder);
  if (const std::optional<GatewayFolder> service = GatewayFolder::OfService(name);
      service && !gateway) {
    if ((gateway = NearbyGateway::In(*service))) folder = *service;
  }
  return Target{name, folder, std::move(gateway), NamesFile(word)};
}

bool NamesServer(const Arguments& arguments) {
  return !UsesLocalServer({.server = arguments.Text("--server")});
}

// Asks the server, if the user named one or this machine does not know the rig. Gives nothing if
// it is up to this machine, as it also is when that server cannot reach the rig.
absl::StatusOr<std::optional<v1::Rig>> AskServer(
    const Arguments& arguments, const Target& target,
    Connection::Unary<v1::Rigs::Stub, v1::RigRequest, v1::Rig> method) {
  const bool known_here = target.is_file || target.folder.exists();
  if (known_here && !NamesServer(arguments)) return std::nullopt;
  const absl::StatusOr<Connection> server = Connection::Open(arguments);
  if (!server.ok() && target.gateway) return std::nullopt;
  RETURN_IF_ERROR(server.status());
  grpc::ClientContext context;
  if (target.gateway) context.set_deadline(std::chrono::system_clock::now() + kServerPatience);
  v1::Rigs::Stub stub(server->channel());
  v1::Rig rig;
  const absl::Status status = server->Explain((stub.*method)(&context, ByRig(target.name), &rig));
  if (status.ok()) return rig;
  if (absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status) ||
      !target.folder.exists())
    return NeitherFile(status);
  // With no gateway here, one elsewhere may be running the rig, so a silent server is no success.
  if (!target.gateway && method == &v1::Rigs::Stub::Stop &&
      server->channel()->GetState(false) != GRPC_CHANNEL_READY)
    return status;
  return std::nullopt;
}

// That no gateway answers is good news only if the last one has finished its work.
absl::Status CheckLeftSafe(const Target& target) {
  if (!target.folder.exists()) return absl::OkStatus();
  target.folder.Lock(1).IgnoreError();  // Waits for a guardian that is at work.
  ASSIGN_OR_RETURN(const local::Memory memory, target.folder.Recall());
  if (!memory.unsafe()) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("No gateway for ", target.name,
                   " answers, and the device has not acknowledged the safe values since its last "
                   "run began. Make the rig safe by hand."));
}

absl::Status Stop(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Target target, FindTarget(arguments.Text("RIG")));
  ASSIGN_OR_RETURN(const std::optional<v1::Rig> rig,
                   AskServer(arguments, target, &v1::Rigs::Stub::Stop));
  std::string run = rig ? rig->run() : "";
  if (!rig && target.gateway) {
    RETURN_IF_ERROR(target.gateway->Stop());
    const local::Description& before = target.gateway->description();
    if (!before.status().run_key().empty()) run = before.run_id();
  } else if (!rig) {
    RETURN_IF_ERROR(CheckLeftSafe(target));
  }
  if (arguments.json()) {
    PrintJson(Json::Object({{"rig", target.name}, {"stopped", !run.empty()}, {"run", run}}));
  } else if (!run.empty()) {
    Print(absl::StrCat("Stopped ", run, ". ", target.name, " has its safe values."));
    SuggestNext("flyball runs show " + run);
  } else if (rig || target.gateway) {
    Print(absl::StrCat("Nothing is running on ", target.name, "."));
  } else {
    Print(absl::StrCat("No gateway for ", target.name,
                       " is running in this FLYBALL_HOME. For one elsewhere, give --server."));
  }
  return absl::OkStatus();
}

// Returns the fault that was latched, if any.
absl::StatusOr<std::string> ResetHere(const Target& target) {
  if (target.gateway) {
    v1::Command command;
    command.mutable_reset();
    RETURN_IF_ERROR(target.gateway->Execute(command).status());
    return target.gateway->description().status().fault().message();
  }
  ASSIGN_OR_RETURN(local::Memory memory, target.folder.Recall());
  if (!memory.has_fault()) return "";
  ASSIGN_OR_RETURN(const Descriptor lock, target.folder.Lock(10));
  ASSIGN_OR_RETURN(memory, target.folder.Recall());
  const std::string fault = memory.fault().message();
  memory.clear_fault();
  RETURN_IF_ERROR(target.folder.Remember(memory));
  return fault;
}

absl::Status Reset(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Target target, FindTarget(arguments.Text("RIG")));
  ASSIGN_OR_RETURN(const std::optional<v1::Rig> rig,
                   AskServer(arguments, target, &v1::Rigs::Stub::Reset));
  std::string cleared;
  if (!rig) {
    ASSIGN_OR_RETURN(cleared, ResetHere(target));
  }
  if (arguments.json()) {
    PrintJson(Json::Object({{"rig", target.name}, {"fault", Json()}}));
    return absl::OkStatus();
  }
  if (!cleared.empty()) Print("Cleared: " + cleared);
  Print(absl::StrCat(target.name, " has no latched fault. Nothing was started."));
  SuggestNext("flyball probe " + ShellWord(arguments.Text("RIG")));
  return absl::OkStatus();
}

absl::StatusOr<v1::ProbeResult> ProbeWithChild(const std::string& rig_path, bool trace) {
  std::vector<std::string> words = {"--probe", "--rig", rig_path};
  if (trace) words.push_back("--trace");
  ASSIGN_OR_RETURN(const std::unique_ptr<GatewayChild> child, GatewayChild::Start(words));
  ASSIGN_OR_RETURN(const std::string text, child->Read());
  v1::ProbeResult result;
  if (google::protobuf::TextFormat::ParseFromString(text, &result)) return result;
  return absl::InternalError(
      "flyball-gateway is of another version than flyball. Install them together.");
}

absl::StatusOr<v1::ProbeResult> Measure(const Arguments& arguments) {
  const std::string word = arguments.Text("RIG");
  const bool trace = arguments.Has("--trace");
  ASSIGN_OR_RETURN(const Target target, FindTarget(word));
  bool nearby = target.gateway && !target.gateway->description().leaving();
  if (target.is_file) {
    ASSIGN_OR_RETURN(const RigFile file, ReadRigFile(word));
    if (!nearby || !target.gateway->CheckServes(file.text).ok()) return ProbeWithChild(word, trace);
  } else if (!nearby || NamesServer(arguments)) {
    ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
    v1::ProbeRequest request;
    request.set_rig(target.name);
    request.set_trace(trace);
    const absl::StatusOr<v1::ProbeResult> result = server.Call(&v1::Rigs::Stub::Probe, request);
    return result.ok() ? result : NeitherFile(result.status());
  }
  v1::Command command;
  command.mutable_probe()->set_trace(trace);
  ASSIGN_OR_RETURN(const v1::Reply reply, target.gateway->Execute(command));
  return reply.probe();
}

absl::Status Probe(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const v1::ProbeResult result, Measure(arguments));
  Json::Members values, raw;
  TextTable table = {{"OUTPUT", "VALUE", "UNIT", "RAW"}};
  for (const v1::ProbeResult::Reading& reading : result.outputs()) {
    values.emplace_back(reading.name(), reading.value());
    raw.emplace_back(reading.name(), ParseNumber(reading.raw()).value_or(NAN));
    table.push_back({reading.name(),
                     std::isfinite(reading.value()) ? absl::StrCat(reading.value()) : "invalid",
                     reading.unit(), reading.raw()});
  }
  for (const std::string& frame : result.trace()) Note(frame);
  if (arguments.json()) {
    PrintJson(Json::Object({{"outputs", Json::Object(values)},
                            {"raw", Json::Object(raw)},
                            {"cycle_s", result.cycle_s()},
                            {"warnings", Json::ArrayOf(result.warnings())}}));
  } else {
    PrintTable(table);
    if (result.cycle_s() > 0)
      Print(absl::StrCat("One read and write takes about ", FormatSeconds(result.cycle_s()), "."));
  }
  for (const std::string& warning : result.warnings()) Warn(warning);
  SuggestNext(absl::StrCat("flyball record ", ShellWord(arguments.Text("RIG")), " --duration 60s"));
  return absl::OkStatus();
}

const Parameter kRig = {"RIG", "A rig file, or the name of a connected rig", Takes::kPath,
                        kRequired};

}  // namespace

std::vector<Command> ProbeCommands() {
  return {
      {.name = "probe",
       .summary = "Read each output once, and write nothing",
       .details = "Shows raw and scaled values, and the time that the link needs for one sample.",
       .example = "flyball probe tank.toml --trace",
       .parameters = {kRig, {"--trace", "Show the frames on the wire", Takes::kNothing}},
       .run = Probe}};
}

std::vector<Command> StopCommands() {
  return {{.name = "stop",
           .summary = "End a rig's run and write its safe values",
           .details = "On the gateway's machine this needs no server. It is no substitute for an "
                      "emergency stop.",
           .example = "flyball stop tank",
           .parameters = {kRig},
           .run = Stop},
          {.name = "reset",
           .summary = "Clear a rig's latched fault",
           .details = "After a trip, no run starts until this is done. It starts nothing itself. "
                      "On the gateway's machine it needs no server.",
           .example = "flyball reset tank",
           .parameters = {kRig},
           .run = Reset}};
}

}  // namespace flyball
