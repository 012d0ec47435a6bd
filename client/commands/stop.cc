// stop and reset.
#include <chrono>

#include "absl/strings/str_cat.h"
#include "client/api/operands.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"
#include "client/commands/shared/local_rig.h"
#include "flyball/v1/rigs.grpc.pb.h"

namespace flyball {
namespace {

// How long a server may take over a stop that the gateway on this machine could also carry out.
constexpr std::chrono::milliseconds kServerPatience(500);

// Asks the server, if the user named one or this machine does not know the rig. Gives nothing if
// it is up to this machine, as it also is when that server cannot reach the rig.
absl::StatusOr<std::optional<v1::Rig>> AskServer(
    const Arguments& arguments, const LocalRig& target,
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
absl::Status CheckLeftSafe(const LocalRig& target) {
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
  ASSIGN_OR_RETURN(const LocalRig target, FindLocalRig(arguments.Text("RIG")));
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
absl::StatusOr<std::string> ResetHere(const LocalRig& target) {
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
  ASSIGN_OR_RETURN(const LocalRig target, FindLocalRig(arguments.Text("RIG")));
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

}  // namespace

std::vector<Command> StopCommands() {
  return {{.name = "stop",
           .summary = "End a rig's run and write its safe values",
           .details = "On the gateway's machine this needs no server. It is no substitute for an "
                      "emergency stop.",
           .example = "flyball stop tank",
           .parameters = {{"RIG", kRigHelp, Takes::kPath, kRequired}},
           .run = Stop},
          {.name = "reset",
           .summary = "Clear a rig's latched fault",
           .details = "After a trip, no run starts until this is done. It starts nothing itself. "
                      "On the gateway's machine it needs no server.",
           .example = "flyball reset tank",
           .parameters = {{"RIG", kRigHelp, Takes::kPath, kRequired}},
           .run = Reset}};
}

}  // namespace flyball
