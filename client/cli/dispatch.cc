#include "client/cli/dispatch.h"

#include <fcntl.h>
#include <unistd.h>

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
#include "control/rig/suggest.h"

namespace flyball {
namespace {

void Declare(const Parameter& parameter, CLI::App& app) {
  if (parameter.takes == Takes::kNothing) {
    app.add_flag(parameter.name());
    return;
  }
  CLI::Option* option = app.add_option(parameter.name())->required(parameter.required)->take_all();
  // A repeated option takes one value each time, so that it never swallows an argument.
  if (parameter.repeats() && !parameter.is_option()) option->expected(1, -1)->allow_extra_args();
}

std::string Unexpected(const std::string& word, const std::vector<Parameter>& parameters) {
  std::string problem = absl::StrCat("Did not expect \"", word, "\".");
  if (!word.starts_with("--")) return problem;
  const std::string option = word.substr(0, word.find('='));
  std::vector<std::string> options;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_option()) {
      options.push_back(parameter.name());
    } else if (absl::EqualsIgnoreCase(option, "--" + parameter.name())) {
      return absl::StrCat(problem, " Here ", parameter.name(), " stands alone.");
    }
  }
  return problem + Suggest(option, options);
}

absl::StatusOr<Arguments> Collect(const std::vector<Parameter>& parameters, const CLI::App& app) {
  Arguments::Values values;
  for (const Parameter& parameter : parameters) {
    const std::string name = parameter.name();
    for (const std::string& value : app.get_option(name)->results()) {
      RETURN_IF_ERROR(CheckValue(parameter, value));
      if (parameter.takes == Takes::kNothing) {
        const bool bare = value == "{}" || value.empty() || value == "true";
        if (!bare) return absl::InvalidArgumentError(name + " takes no value.");
      } else if (values.contains(name) && !parameter.repeats()) {
        return absl::InvalidArgumentError(name + " is given twice.");
      }
      values[name].push_back(value);
    }
  }
  Arguments arguments(std::move(values));
  RETURN_IF_ERROR(CheckOutputs(parameters, arguments));
  return arguments;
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
    problem = absl::StrCat(error.what(), ".");
  }
  std::vector<std::string> extra = app.remaining();
  std::erase(extra, "--");
  if (!extra.empty()) problem = Unexpected(extra.front(), parameters);
  if (problem.empty()) return Collect(parameters, app);
  return absl::InvalidArgumentError(absl::StrCat(problem, "\nUsage: ", Synopsis(command),
                                                 "\nSee `flyball ", command.name, " --help`."));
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
      {"dataset", "datasets"}, {"job", "jobs"},     {"policies", "policy"}, {"rigs", "rig"},
      {"run", "runs"},         {"tokens", "token"}, {"twins", "twin"}};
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
  const std::string noun = words.empty() || words[0].starts_with("-") ? "" : words[0];
  const std::string overview = Overview(commands, noun);
  if (overview.empty()) {
    std::vector<std::string> nouns;
    for (const Command& command : commands) {
      if (std::ranges::count(nouns, command.noun()) == 0) nouns.push_back(command.noun());
    }
    return absl::InvalidArgumentError(absl::StrCat(
        "There is no command \"", noun, "\".", Suggest(noun, nouns), "\nSee `flyball --help`."));
  }
  if (!asked) {
    const std::string problem =
        !noun.empty() && words.size() > 1 && !words[1].starts_with("-")
            ? absl::StrCat("There is no command \"", noun, " ", words[1], "\".")
            : "Name a command first.";
    return absl::InvalidArgumentError(absl::StrCat(problem, "\n\n", overview));
  }
  Print(overview);
  return absl::OkStatus();
}

// Otherwise the next file or socket to be opened would stand in for a closed standard stream.
void FillClosedStreams() {
  int descriptor = 0;
  do {
    descriptor = open("/dev/null", O_RDWR);
  } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
  close(descriptor);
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
  FillClosedStreams();
  const absl::Status status = Run(commands, std::move(words));
  if (!status.ok()) Note(absl::StrCat("flyball: ", status.message()));
  return ExitStatus(status);
}

}  // namespace flyball
