// completion and manual.
#include "client/cli/help.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"

namespace flyball {
namespace {

absl::Status PrintCompletion(const Arguments&) {
  Print(BashCompletion(AllCommands()));
  return absl::OkStatus();
}

absl::Status PrintManual(const Arguments&) {
  Print(ManPage(AllCommands()));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> ShellCommands() {
  return {
      {.name = "completion",
       .summary = "Print the script that lets the shell complete commands and options",
       .details = "It is for bash. In zsh, first run `autoload -U bashcompinit && bashcompinit`.",
       .example = "source <(flyball completion)",
       .run = PrintCompletion},
      {.name = "manual",
       .summary = "Print the man page",
       .example = "flyball manual | man -l -",
       .run = PrintManual},
  };
}

}  // namespace flyball
