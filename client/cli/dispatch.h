#pragma once

#include <span>
#include <string>
#include <vector>

#include "client/cli/command.h"

namespace flyball {

// Runs the command that `words` name, or prints help. Returns the exit status.
int Dispatch(std::span<const Command> commands, std::vector<std::string> words);

}  // namespace flyball
