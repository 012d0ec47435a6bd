#include "client/cli/help.h"

#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/cli/terminal.h"

namespace flyball {
namespace {

constexpr char kPurpose[] = "record a lab rig, learn a controller for it and run it safely";
constexpr char kExitStatuses[] =
    "0 done; 2 bad usage or bad input; 3 refused or tripped; 1 anything else.";
constexpr int kWidth = 100;
constexpr int kHelpColumn = 26;

std::string Entry(const std::string& term, const std::string& text) {
  const std::string margin(kHelpColumn, ' ');
  std::string entry = "  " + term;
  entry += entry.size() + 2 > kHelpColumn ? "\n" + margin : margin.substr(entry.size());
  return absl::StrCat(
      entry, absl::StrReplaceAll(Wrap(text, kWidth - kHelpColumn), {{"\n", "\n" + margin}}), "\n");
}

std::string Entries(const std::vector<Parameter>& parameters) {
  std::string text;
  for (const Parameter& parameter : parameters) text += Entry(parameter.usage, parameter.help);
  return text;
}

std::string Roff(const std::string& text) {
  return "\\&" +
         absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\n", "\n\\&"}});
}

std::string RoffEntries(const std::vector<Parameter>& parameters) {
  std::string text;
  for (const Parameter& parameter : parameters) {
    absl::StrAppend(&text, ".TP\n\\fB", Roff(parameter.usage), "\\fR\n", Roff(parameter.help),
                    "\n");
  }
  return text;
}

std::string OptionNames(const std::vector<Parameter>& parameters) {
  std::string names;
  for (const Parameter& parameter : parameters) {
    if (parameter.is_option()) absl::StrAppend(&names, parameter.name(), " ");
  }
  return names;
}

}  // namespace

std::string Synopsis(const Command& command) {
  std::string text = "flyball " + command.name;
  for (const Parameter& parameter : command.parameters) {
    if (parameter.required) {
      absl::StrAppend(&text, " ", parameter.usage);
    } else if (!parameter.is_option()) {
      absl::StrAppend(&text, " [", parameter.usage, "]");
    }
  }
  return text + " [options]";
}

std::string Help(const Command& command) {
  std::string text = absl::StrCat("Usage: ", Synopsis(command), "\n\n", command.summary, ".\n");
  if (!command.details.empty()) absl::StrAppend(&text, "\n", Wrap(command.details, kWidth), "\n");
  if (!command.parameters.empty()) absl::StrAppend(&text, "\n", Entries(command.parameters));
  return absl::StrCat(text, "\nFor every command:\n", Entries(CommonOptions()), "\nExample:\n  ",
                      absl::StrReplaceAll(command.example, {{"\n", "\n  "}}));
}

std::string Overview(std::span<const Command> commands, const std::string& noun) {
  std::string list;
  for (const Command& command : commands) {
    if (noun.empty() || command.noun() == noun) list += Entry(command.name, command.summary);
  }
  if (list.empty()) return "";
  return absl::StrCat("Flyball: ", kPurpose, ".\n\nUsage: flyball COMMAND [options]\n\n", list,
                      "\n`flyball COMMAND --help` explains a command, with an example.\n",
                      "Exit status: ", kExitStatuses);
}

std::string ManPage(std::span<const Command> commands) {
  std::string page = absl::StrCat(
      ".TH FLYBALL 1 \"\" \"Flyball " FLYBALL_VERSION "\"\n.SH NAME\nflyball \\- ", kPurpose,
      "\n.SH SYNOPSIS\n.B flyball\nCOMMAND [options]\n.SH OPTIONS\nEvery command takes these.\n",
      RoffEntries(CommonOptions()), ".SH COMMANDS\n");
  for (const Command& command : commands) {
    absl::StrAppend(&page, ".SS \"", Roff(Synopsis(command)), "\"\n", Roff(command.summary), ".\n");
    if (!command.details.empty()) absl::StrAppend(&page, ".PP\n", Roff(command.details), "\n");
    absl::StrAppend(&page, RoffEntries(command.parameters), ".PP\n.EX\n", Roff(command.example),
                    "\n.EE\n");
  }
  return absl::StrCat(page, ".SH ENVIRONMENT\n.TP\n.B FLYBALL_HOME\n",
                      "The private local server's folder; by default $XDG_DATA_HOME/flyball.\n",
                      ".SH EXIT STATUS\n", kExitStatuses,
                      "\n.SH SEE ALSO\n.BR flyball\\-server (1),\n.BR flyball\\-gateway (1),\n.BR "
                      "flyball\\-sim (1)");
}

std::string BashCompletion(std::span<const Command> commands) {
  std::map<std::string, std::string> verbs;
  std::string cases;
  for (const Command& command : commands) {
    const std::string noun = command.noun();
    verbs[noun] += command.name.substr(noun.size());
    absl::StrAppendFormat(&cases, "    \"%s \"*) options=\"%s\" ;;\n", command.name,
                          OptionNames(command.parameters));
  }
  std::string nouns;
  for (const auto& [noun, list] : verbs) {
    absl::StrAppend(&nouns, noun, " ");
    if (!list.empty()) absl::StrAppendFormat(&cases, "    \"%s \") names=\"%s\" ;;\n", noun, list);
  }
  return absl::StrFormat(R"sh(_flyball() {
  local word=${COMP_WORDS[COMP_CWORD]} names="" options=""
  case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in
    " ") names="%s" ;;
%s  esac
  [[ $word != -* ]] || names="$options %s--help"
  COMPREPLY=($(compgen -W "$names" -- "$word"))
}
complete -o default -F _flyball flyball)sh",
                         nouns, cases, OptionNames(CommonOptions()));
}

}  // namespace flyball
