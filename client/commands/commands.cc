#include "client/commands/commands.h"

#include <utility>

namespace flyball {

std::vector<Command> AllCommands() {
  std::vector<Command> all;
  for (const auto group : {
           DemoCommands,    RigCommands,     ProbeCommands,  RecordCommands, ImportCommands,
           ConvertCommands, InspectCommands, TrainCommands,  DeployCommands, AdjustCommands,
           StopCommands,    WatchCommands,   UiCommands,     ReportCommands, RunCommands,
           DatasetCommands, JobCommands,     PolicyCommands, TwinCommands,   HistoryCommands,
           AttachCommands,  ServerCommands,  TokenCommands,  ShellCommands,
       }) {
    for (Command& command : group()) all.push_back(std::move(command));
  }
  return all;
}

}  // namespace flyball
