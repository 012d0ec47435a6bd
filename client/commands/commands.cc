#include "client/commands/commands.h"

namespace flyball {

// Each of these is defined in a file beside this one.
std::vector<Command> DemoCommands();
std::vector<Command> RigFileCommands();
std::vector<Command> ProbeCommands();
std::vector<Command> RecordCommands();
std::vector<Command> DatasetCommands();
std::vector<Command> ConvertCommands();
std::vector<Command> TrainingCommands();
std::vector<Command> DeployCommands();
std::vector<Command> StopCommands();
std::vector<Command> WatchCommands();
std::vector<Command> UiCommands();
std::vector<Command> RunCommands();
std::vector<Command> ReportCommands();
std::vector<Command> StoredPolicyCommands();
std::vector<Command> PolicyStepCommands();
std::vector<Command> StoredTwinCommands();
std::vector<Command> TwinSimulateCommands();
std::vector<Command> ExportCommands();
std::vector<Command> JobCommands();
std::vector<Command> KnownRigCommands();
std::vector<Command> AttachCommands();
std::vector<Command> HistoryCommands();
std::vector<Command> ServerCommands();
std::vector<Command> ShellCommands();

std::vector<Command> AllCommands() {
  std::vector<Command> all;
  for (const auto noun : {
           DemoCommands,         RigFileCommands,      ProbeCommands,      RecordCommands,
           DatasetCommands,      ConvertCommands,      TrainingCommands,   DeployCommands,
           StopCommands,         WatchCommands,        UiCommands,         RunCommands,
           ReportCommands,       StoredPolicyCommands, PolicyStepCommands, StoredTwinCommands,
           TwinSimulateCommands, ExportCommands,       JobCommands,        KnownRigCommands,
           AttachCommands,       HistoryCommands,      ServerCommands,     ShellCommands,
       }) {
    for (Command& command : noun()) all.push_back(std::move(command));
  }
  return all;
}

}  // namespace flyball
