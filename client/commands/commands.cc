#include "client/commands/commands.h"

namespace flyball {

// Each of these is defined in a file beside this one.
std::vector<Command> ProbeCommands();
std::vector<Command> StopCommands();
std::vector<Command> WatchCommands();
std::vector<Command> StoredPolicyCommands();
std::vector<Command> PolicyStepCommands();
std::vector<Command> StoredTwinCommands();
std::vector<Command> RigFileCommands();
std::vector<Command> KnownRigCommands();
std::vector<Command> AttachCommands();
std::vector<Command> HistoryCommands();
std::vector<Command> ShellCommands();

std::vector<Command> AllCommands() {
  std::vector<Command> all;
  for (const auto noun : {
           ProbeCommands,
           StopCommands,
           WatchCommands,
           StoredPolicyCommands,
           PolicyStepCommands,
           StoredTwinCommands,
           RigFileCommands,
           KnownRigCommands,
           AttachCommands,
           HistoryCommands,
           ShellCommands,
       }) {
    for (Command& command : noun()) all.push_back(std::move(command));
  }
  return all;
}

}  // namespace flyball
