// stop and reset.
#include <string>

#include "absl/strings/str_cat.h"
#include "client/api/operands.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"
#include "client/gateway/rig_route.h"
#include "flyball/v1/rigs.grpc.pb.h"
#include "flyball/v1/runs.grpc.pb.h"

namespace flyball {
namespace {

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

void PrintStop(const Arguments& arguments, const std::string& rig, const std::string& run,
               const std::string& otherwise) {
  if (arguments.json()) {
    PrintJson(Json::Object({{"rig", rig}, {"stopped", !run.empty()}, {"run", run}}));
  } else if (run.empty()) {
    Print(otherwise);
  } else {
    Print(absl::StrCat("Stopped ", run, ". ", rig, " has its safe values."));
    SuggestNext(arguments, "flyball runs show " + run);
  }
}

absl::Status StopRig(const Arguments& arguments, const RigRoute& route) {
  const LocalRig& target = route.here();
  const absl::StatusOr<std::string> run = route.Stop();
  if (run.ok()) {
    PrintStop(arguments, target.name, *run,
              absl::StrCat("Nothing is running on ", target.name, "."));
    return absl::OkStatus();
  }
  if (!target.gateway && !target.namesake) RETURN_IF_ERROR(CheckLeftSafe(target));
  if (!route.Unattended()) return run.status();
  PrintStop(arguments, target.name, "",
            absl::StrCat("No gateway for ", target.namesake ? "this " : "", target.name,
                         " is running in this FLYBALL_HOME. For one elsewhere, give --server; "
                         "for a service of this machine, use sudo."));
  return absl::OkStatus();
}

absl::Status Stop(const Arguments& arguments) {
  const std::string word = arguments.Text("RIG");
  ASSIGN_OR_RETURN(const RigRoute route, RigRoute::For(arguments, word));
  absl::Status status = StopRig(arguments, route);
  if (!absl::IsNotFound(status) || route.here().is_file) return status;
  // What is no rig may be a run.
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  const absl::StatusOr<v1::Run> run = server.Call(&v1::Runs::Stub::Get, ById(word));
  if (!run.ok()) return NeitherFile(status);
  ASSIGN_OR_RETURN(const v1::Rig rig, server.Call(&v1::Rigs::Stub::Get, ByRig(run->meta().rig())));
  if (rig.run() != run->meta().id()) {
    PrintStop(arguments, rig.name(), "", run->meta().id() + " has ended already.");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const RigRoute its_route, RigRoute::To(server, rig));
  return StopRig(arguments, its_route);
}

// Returns the fault that was latched, if this machine knows it.
absl::StatusOr<std::string> ResetRig(const RigRoute& route) {
  const LocalRig& target = route.here();
  const absl::Status reset = route.Reset();
  if (reset.ok())
    return target.gateway ? target.gateway->description().status().fault().message() : "";
  if (target.gateway || target.namesake || absl::IsPermissionDenied(reset) ||
      absl::IsUnauthenticated(reset))
    return reset;
  ASSIGN_OR_RETURN(local::Memory memory, target.folder.Recall());
  if (!memory.has_fault()) {
    if (route.Unattended()) return "";
    return target.is_file ? reset : NeitherFile(reset);
  }
  ASSIGN_OR_RETURN(const Descriptor lock, target.folder.Lock(10));
  ASSIGN_OR_RETURN(memory, target.folder.Recall());
  const std::string fault = memory.fault().message();
  memory.clear_fault();
  RETURN_IF_ERROR(target.folder.Remember(memory));
  return fault;
}

absl::Status Reset(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const RigRoute route, RigRoute::For(arguments, arguments.Text("RIG")));
  const LocalRig& target = route.here();
  ASSIGN_OR_RETURN(const std::string cleared, ResetRig(route));
  if (arguments.json()) {
    PrintJson(Json::Object({{"rig", target.name}, {"fault", Json()}}));
    return absl::OkStatus();
  }
  if (!cleared.empty()) Print("Cleared: " + cleared);
  Print(absl::StrCat(target.name, " has no latched fault. Nothing was started."));
  SuggestNext(arguments, "flyball probe " + ShellWord(arguments.Text("RIG")));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> StopCommands() {
  return {{.name = "stop",
           .summary = "End a rig's run and write its safe values",
           .details = "On the gateway's machine this needs no server. It is no substitute for an "
                      "emergency stop.",
           .example = "flyball stop tank",
           .parameters = {{"RIG", "A rig's name or file, or its run", Takes::kPath, kRequired}},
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
