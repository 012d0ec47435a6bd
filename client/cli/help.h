// The texts that are generated from the commands' descriptions.
#pragma once

#include <span>
#include <string>

#include "client/cli/command.h"

namespace flyball {

// "flyball train SOURCE... --rig RIG [options]".
std::string Synopsis(const Command& command);

std::string Help(const Command& command);

// Every command, or only a noun's. Empty if there is no such noun.
std::string Overview(std::span<const Command> commands, const std::string& noun);

// flyball(1), in roff.
std::string ManPage(std::span<const Command> commands);

// A script for bash, which zsh reads too after `bashcompinit`.
std::string BashCompletion(std::span<const Command> commands);

}  // namespace flyball
