#pragma once

#include <vector>

#include "client/cli/command.h"

namespace flyball {

// In the order of `flyball --help`.
std::vector<Command> AllCommands();

}  // namespace flyball
