// The verbs that `policy` and `twin` have in common: list, show and save.
#pragma once

#include <vector>

#include "client/cli/command.h"

namespace flyball {

std::vector<Command> StoredPolicyCommands();
std::vector<Command> StoredTwinCommands();

}  // namespace flyball
