#include "client/api/operands.h"
#include "client/cli/json.h"
#include "client/views/item.h"
#include "flyball/v1/rigs.grpc.pb.h"

namespace flyball {
namespace {

std::string StateOf(const v1::Rig& rig) { return StateName(v1::Rig::State_Name(rig.state())); }

absl::Status List(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  ASSIGN_OR_RETURN(const v1::RigList list, server.Call(&v1::Rigs::Stub::List, {}));
  TextTable table = {{"RIG", "STATE", "RUN", "OWNER", "GATEWAY", "PROBLEM"}};
  for (const v1::Rig& rig : list.rigs()) {
    table.push_back({rig.name(), StateOf(rig), rig.run(), rig.owner(), rig.gateway_host(),
                     Shortened(rig.has_fault() ? rig.fault().message() : rig.link_error(), 80)});
  }
  if (arguments.json()) {
    PrintJson(Json::ArrayOf(list.rigs()));
  } else if (list.rigs().empty()) {
    Note("No rig's gateway has connected to this server.");
  } else {
    PrintTable(table);
  }
  return absl::OkStatus();
}

absl::Status Show(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::string name, RigName(arguments.Text("RIG")));
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  ASSIGN_OR_RETURN(const v1::Rig rig, server.Call(&v1::Rigs::Stub::Get, ByRig(name)));
  if (arguments.json()) {
    PrintJson(rig);
  } else if (arguments.Has("--rig-file")) {
    PrintRaw(rig.rig_file());
  } else {
    PrintTable(FactTable({}, {{"Rig", rig.name()},
                              {"State", StateOf(rig)},
                              {"Fault", rig.fault().message()},
                              {"Link", rig.link_error()},
                              {"Run", rig.run()},
                              {"Owner", rig.owner()},
                              {"Period", FormatSeconds(rig.signature().period_s())},
                              {"Gateway", rig.gateway_host()},
                              {"Version", rig.gateway_version()},
                              {"Connected", LocalTime(rig.connect_time())}}));
    PrintSection(SignalTable(rig.signature(), rig.tracks()));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> KnownRigCommands() {
  return {
      {.name = "rig list",
       .summary = "List the rigs that the server knows, with their state and owner",
       .example = "flyball rig list",
       .run = List},
      {.name = "rig show",
       .summary = "Describe a rig that the server knows",
       .example = "flyball rig show tank",
       .parameters = {{"RIG", "A rig's name, or its file", Takes::kPath, kRequired},
                      {"--rig-file", "Print only its gateway's rig file", Takes::kNothing}},
       .run = Show},
  };
}

}  // namespace flyball
