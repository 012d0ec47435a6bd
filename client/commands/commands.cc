#include "client/commands/commands.h"

namespace flyball {

// Each of these is defined in the file that is named after it.
std::vector<Command> ShellCommands();

std::vector<Command> AllCommands() {
  std::vector<Command> all;
  for (const auto noun : {
           ShellCommands,
       }) {
    for (Command& command : noun()) all.push_back(std::move(command));
  }
  return all;
}

}  // namespace flyball
