// flyball-sim: a rig's equations, served over the rig's own protocol.
#include <getopt.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "control/rig/exit_status.h"
#include "control/rig/number.h"
#include "control/rig/status.h"
#include "gateway/sim/simulator.h"

namespace flyball {
namespace {

constexpr char kHelp[] = R"(Usage: flyball-sim RIG [OPTIONS]

Serves the [simulation] table of a rig file where its [link] says that the device is.

Options:
  --listen-any         use a free TCP port or a new pseudo-terminal instead
  --write-rig FILE     write a copy of RIG that points at the simulator
  --seed N             seed of the noise (default: the rig file's)
  --speed N            run N times as fast as the clock
  --lockstep           move by one period for each write and read, whatever the clock says
  --log FILE           write the status, as a line of JSON, whenever an input is set
  --fault "T: FAULT"   inject a fault T seconds after the first write; may be repeated
  --commands           read faults from standard input, and answer each with a line
  --help, --version

Faults:
)";

constexpr char kExample[] = R"(
Example:
  flyball-sim deploy/rigs/surge-tank.toml --fault "20: set level nan"
)";

struct Arguments {
  std::string rig, written_rig, log, answer;
  bool listen_any = false;
  std::optional<std::uint64_t> seed;
  SimulatorOptions options;
};

volatile std::sig_atomic_t stop = 0;

absl::Status Usage(const std::string& problem) {
  return absl::InvalidArgumentError(problem + " See flyball-sim --help.");
}

absl::Status ApplyOption(int letter, const std::string& value, Arguments& arguments) {
  const std::optional<double> number = ParseNumber(value.substr(0, value.find(':')));
  switch (letter) {
    case 'a':
      arguments.listen_any = true;
      break;
    case 'w':
      arguments.written_rig = value;
      break;
    case 'k':
      arguments.options.bench.lockstep = true;
      break;
    case 'l':
      arguments.log = value;
      break;
    case 'c':
      arguments.options.commands = true;
      break;
    case 'h':
      arguments.answer = absl::StrCat(kHelp, kFaultHelp, kExample);
      break;
    case 'v':
      arguments.answer = "flyball-sim " FLYBALL_VERSION "\n";
      break;
    case 's':
      if (!absl::SimpleAtoi(value, &arguments.seed.emplace()))
        return Usage("--seed takes a whole number.");
      break;
    case 'x':
      if (!(number >= 1e-3 && number <= 1e6))
        return Usage("--speed takes a number from 0.001 to 1e6.");
      arguments.options.bench.speed = *number;
      break;
    case 'f':
      if (!(number >= 0 && number <= 1e8))
        return Usage("--fault starts with its time, as in \"2.5: drop\".");
      arguments.options.faults.emplace(*number, value.substr(value.find(':') + 1));
      break;
    default:
      return Usage("Nothing was started.");  // getopt has named the option.
  }
  return absl::OkStatus();
}

absl::StatusOr<Arguments> ParseArguments(int count, char** words) {
  constexpr option kOptions[] = {{"listen-any", no_argument, nullptr, 'a'},
                                 {"write-rig", required_argument, nullptr, 'w'},
                                 {"seed", required_argument, nullptr, 's'},
                                 {"speed", required_argument, nullptr, 'x'},
                                 {"lockstep", no_argument, nullptr, 'k'},
                                 {"log", required_argument, nullptr, 'l'},
                                 {"fault", required_argument, nullptr, 'f'},
                                 {"commands", no_argument, nullptr, 'c'},
                                 {"help", no_argument, nullptr, 'h'},
                                 {"version", no_argument, nullptr, 'v'},
                                 {}};
  Arguments arguments;
  for (int letter; (letter = getopt_long(count, words, "h", kOptions, nullptr)) != -1;) {
    RETURN_IF_ERROR(ApplyOption(letter, optarg ? optarg : "", arguments));
  }
  if (!arguments.answer.empty()) return arguments;
  if (optind + 1 != count) return Usage("Give one rig file.");
  arguments.rig = words[optind];
  for (const std::string& written : {arguments.written_rig, arguments.log}) {
    if (std::error_code error; std::filesystem::equivalent(arguments.rig, written, error)) {
      return Usage("The rig file itself would be overwritten.");
    }
  }
  return arguments;
}

LinkSpec WhereToListen(LinkSpec link, const Arguments& arguments) {
  if (!arguments.listen_any) return link;
  link.host = "127.0.0.1";
  link.port = 0;
  // A name of its own outlives the terminal when that is unplugged.
  link.serial.device = arguments.written_rig.empty()
                           ? ""
                           : std::filesystem::absolute(arguments.written_rig + ".port");
  return link;
}

absl::Status WriteRig(const RigFile& file, const Outlet& outlet, const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, outlet.Rewire(file));
  if (std::ofstream(path) << text << std::flush) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("Cannot write ", path, "."));
}

absl::Status Simulate(int count, char** words) {
  ASSIGN_OR_RETURN(Arguments arguments, ParseArguments(count, words));
  if (!arguments.answer.empty()) {
    std::cout << arguments.answer;
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const RigFile file, ReadRigFile(arguments.rig));
  if (!file.link || !file.simulation) {
    return absl::InvalidArgumentError(absl::StrCat(arguments.rig, " has no ",
                                                   file.link ? "[simulation]" : "[link]",
                                                   " table. `flyball rig init` shows one."));
  }
  std::ofstream log;
  if (!arguments.log.empty()) {
    log.open(arguments.log);
    if (!log) return absl::InvalidArgumentError(absl::StrCat("Cannot write ", arguments.log, "."));
    arguments.options.bench.log = &log;
  }
  arguments.options.bench.seed = arguments.seed.value_or(file.simulation->seed);

  Outlet outlet(WhereToListen(*file.link, arguments));
  Simulator simulator(file, arguments.options, outlet);
  RETURN_IF_ERROR(simulator.CheckFaults());
  RETURN_IF_ERROR(outlet.Plug());
  if (!arguments.written_rig.empty())
    RETURN_IF_ERROR(WriteRig(file, outlet, arguments.written_rig));
  std::cout << "listening on " << outlet.link().address() << std::endl;
  return simulator.Run(stop);
}

}  // namespace
}  // namespace flyball

int main(int count, char** words) {
  std::signal(SIGPIPE, SIG_IGN);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    std::signal(signal, [](int) { flyball::stop = 1; });
  const absl::Status status = flyball::Simulate(count, words);
  if (status.ok()) return 0;
  std::cerr << "flyball-sim: " << status.message() << "\n";
  return flyball::ExitStatus(status);
}
