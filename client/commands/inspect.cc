
#include "client/api/data_report.h"
#include "client/api/operands.h"
#include "client/commands/commands.h"
#include "client/views/item.h"

namespace flyball {
namespace {

absl::Status InspectSources(const Arguments& arguments) {
  for (const std::string& id : arguments.All("ID")) {
    if (!NamesFile(id)) continue;
    return absl::InvalidArgumentError(
        "This takes what is stored. `flyball import` stores a log file, and gives the same "
        "report.");
  }
  RigFile rig;
  if (arguments.Has("--rig")) {
    ASSIGN_OR_RETURN(rig, LoadRig(arguments, arguments.Text("--rig")));
  }
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  ASSIGN_OR_RETURN(const v1::Report report, Inspect(server, arguments.All("ID"), rig.text));
  arguments.json() ? PrintJson(report) : PrintReport(report);
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> InspectCommands() {
  return {
      {.name = "inspect",
       .summary = "Report on the gaps, noise and coverage of runs and datasets",
       .example = "flyball inspect run-1 dataset-2",
       .parameters = {{"ID...", "Runs and datasets, taken together", Takes::kText, kRequired},
                      {"--rig RIG", "Judge them for this rig file's task", Takes::kPath}},
       .run = InspectSources},
  };
}

}  // namespace flyball
