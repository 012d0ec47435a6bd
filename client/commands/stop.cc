// stop and reset.
#include <chrono>
#include <filesystem>
#include <optional>

#include "absl/strings/str_cat.h"
#include "client/api/operands.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"
#include "client/commands/shared/local_rig.h"
#include "flyball/v1/rigs.grpc.pb.h"
#include "flyball/v1/runs.grpc.pb.h"
#include "proto/home.h"

namespace flyball {
namespace {

// How long a server may take over a stop that the gateway on this machine could also carry out,
constexpr std::chrono::milliseconds kServerPatience(500);
// and over one for a gateway that may be elsewhere.
constexpr std::chrono::seconds kRemotePatience(15);

bool LocalServerIsUp() {
  const absl::StatusOr<std::filesystem::path> home = FlyballHome();
  std::error_code absent;
  return home.ok() && is_socket(*home / kServerSocket, absent);
}

// Asks the server if the user named one, or if it may have the rig's gateway and this machine has
// not. Gives nothing if it is up to this machine, as it also is when the server cannot reach the
// rig.
absl::StatusOr<std::optional<v1::Rig>> AskServer(
    const Arguments& arguments, const LocalRig& target,
    Connection::Unary<v1::Rigs::Stub, v1::RigRequest, v1::Rig> method) {
  const bool needs_no_server =
      (target.is_file || target.folder.exists()) && !NamesServer(arguments);
  if (needs_no_server && (target.gateway || !LocalServerIsUp())) return std::nullopt;
  const absl::StatusOr<Connection> server = Connection::Open(arguments);
  if (!server.ok() && (target.gateway || needs_no_server)) return std::nullopt;
  RETURN_IF_ERROR(server.status());
  grpc::ClientContext context;
  if (target.gateway || needs_no_server) {
    context.set_deadline(std::chrono::system_clock::now() +
                         (target.gateway ? kServerPatience : kRemotePatience));
  }
  v1::Rigs::Stub stub(server->channel());
  v1::Rig rig;
  const absl::Status status = server->Explain((stub.*method)(&context, ByRig(target.name), &rig));
  if (status.ok()) return rig;
  if (needs_no_server) return std::nullopt;
  if (absl::IsPermissionDenied(status) || absl::IsUnauthenticated(status) ||
      !target.folder.exists()) {
    return target.is_file ? status : NeitherFile(status);
  }
  // With no gateway here, one elsewhere may be running the rig, so a silent server is no success.
  const bool silent = server->channel()->GetState(false) != GRPC_CHANNEL_READY;
  if (silent && !target.gateway && method == &v1::Rigs::Stub::Stop) return status;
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

absl::Status StopRig(const Arguments& arguments, const LocalRig& target) {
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
  PrintStop(
      arguments, target.name, run,
      rig || target.gateway
          ? absl::StrCat("Nothing is running on ", target.name, ".")
          : absl::StrCat("No gateway for ", target.name,
                         " is running in this FLYBALL_HOME. For one elsewhere, give --server; "
                         "for a service of this machine, use sudo."));
  return absl::OkStatus();
}

absl::Status Stop(const Arguments& arguments) {
  const std::string word = arguments.Text("RIG");
  ASSIGN_OR_RETURN(const LocalRig target, FindLocalRig(word));
  absl::Status status = StopRig(arguments, target);
  if (!absl::IsNotFound(status) || target.is_file) return status;
  // What is no rig may be a run.
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  const absl::StatusOr<v1::Run> run = server.Call(&v1::Runs::Stub::Get, ById(word));
  if (!run.ok()) return status;
  if (run->state() != v1::Run::RUNNING) {
    PrintStop(arguments, run->meta().rig(), "", run->meta().id() + " has ended already.");
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const LocalRig its_rig, FindLocalRigNamed(run->meta().rig()));
  return StopRig(arguments, its_rig);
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
