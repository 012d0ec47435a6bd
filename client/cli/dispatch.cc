#include "client/cli/dispatch.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/help.h"
#include "client/cli/terminal.h"
#include "control/rig/exit_status.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

void Declare(const Parameter& parameter, CLI::App& app) {
  if (parameter.takes == Takes::kNothing) {
    app.add_flag(parameter.name());
    return;
  }
  CLI::Option* option = app.add_option(parameter.name())->required(parameter.required);
  if (!parameter.repeats()) return;
  option->take_all();
  // A repeated option takes one value each time, so that it never swallows an argument.
  if (!parameter.is_option()) option->expected(1, -1)->allow_extra_args();
}

absl::StatusOr<Arguments> Parse(const Command& command, std::vector<std::string> words) {
  const std::vector<Parameter> parameters = Join({command.parameters, CommonOptions()});
  CLI::App app;
  app.allow_extras();
  for (const Parameter& parameter : parameters) Declare(parameter, app);
  std::string problem;
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    problem = error.what();
  }
  std::vector<std::string> extra = app.remaining();
  std::erase(extra, "--");
  if (!extra.empty()) problem = absl::StrCat("Did not expect \"", extra.front(), "\"");
  if (!problem.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(problem, ".\nUsage: ", Synopsis(command),
                                                   "\nSee `flyball ", command.name, " --help`."));
  }
  Arguments::Values values;
  for (const Parameter& parameter : parameters) {
    for (const std::string& value : app.get_option(parameter.name())->results()) {
      RETURN_IF_ERROR(CheckValue(parameter, value));
      if (parameter.takes == Takes::kNothing && value != "{}" && !value.empty() &&
          value != "true") {
        return absl::InvalidArgumentError(absl::StrCat(parameter.name(), " takes no value."));
      }
      values[parameter.name()].push_back(value);
    }
  }
  return Arguments(std::move(values));
}

// Lets common options come before the command's name, by moving them behind it.
void MoveLeadingOptions(std::vector<std::string>& words) {
  auto name = words.begin();
  while (name != words.end()) {
    const auto option =
        std::ranges::find(CommonOptions(), name->substr(0, name->find('=')), &Parameter::name);
    if (option == CommonOptions().end()) break;
    const bool value_follows = option->takes != Takes::kNothing && !absl::StrContains(*name, '=');
    name += value_follows && name + 1 != words.end() ? 2 : 1;
  }
  std::rotate(words.begin(), name, words.end());
}

// A noun may be typed in either number.
void RespellNoun(std::string& word) {
  static const std::map<std::string, std::string> kNouns = {
      {"dataset", "datasets"}, {"job", "jobs"}, {"policies", "policy"},
      {"rigs", "rig"},         {"run", "runs"}, {"twins", "twin"}};
  if (const auto noun = kNouns.find(word); noun != kNouns.end()) word = noun->second;
}

// Removes the command's name from `words`.
const Command* TakeCommand(std::span<const Command> commands, std::vector<std::string>& words) {
  for (auto end = words.begin() + std::min<std::size_t>(words.size(), 2); end != words.begin();
       --end) {
    const auto command =
        std::ranges::find(commands, absl::StrJoin(words.begin(), end, " "), &Command::name);
    if (command == commands.end()) continue;
    words.erase(words.begin(), end);
    return &*command;
  }
  return nullptr;
}

absl::Status ListCommands(std::span<const Command> commands, const std::vector<std::string>& words,
                          bool asked) {
  const std::string noun = words.empty() ? "" : words[0];
  const std::string overview = Overview(commands, noun);
  if (overview.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("There is no command \"", noun, "\". `flyball --help` lists them."));
  }
  if (!asked) {
    const std::string problem =
        words.size() > 1 ? absl::StrCat("There is no command \"", noun, " ", words[1], "\".")
                         : "Name a command.";
    return absl::InvalidArgumentError(absl::StrCat(problem, "\n\n", overview));
  }
  Print(overview);
  return absl::OkStatus();
}

absl::Status Run(std::span<const Command> commands, std::vector<std::string> words) {
  if (words == std::vector<std::string>{"--version"}) {
    Print("flyball " FLYBALL_VERSION);
    return absl::OkStatus();
  }
  bool help = std::erase(words, "--help") + std::erase(words, "-h") > 0;
  if (!words.empty() && words[0] == "help") {
    help = true;
    words.erase(words.begin());
  }
  MoveLeadingOptions(words);
  if (!words.empty()) RespellNoun(words[0]);
  const Command* command = TakeCommand(commands, words);
  if (command == nullptr) return ListCommands(commands, words, help);
  if (help) {
    Print(Help(*command));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Arguments arguments, Parse(*command, std::move(words)));
  RETURN_IF_ERROR(command->run(arguments));
  return FlushOutput();
}

}  // namespace

int Dispatch(std::span<const Command> commands, std::vector<std::string> words) {
  const absl::Status status = Run(commands, std::move(words));
  if (!status.ok()) Note(absl::StrCat("flyball: ", status.message()));
  return ExitStatus(status);
}

}  // namespace flyball
