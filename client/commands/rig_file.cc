// `flyball rig init` and `flyball rig check`, which need neither a server nor a device.
#include "control/rig/rig_file.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "client/api/examples.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"
#include "control/rig/number.h"
#include "control/rig/status.h"
#include "control/rig/suggest.h"

namespace flyball {

namespace {

constexpr char kTemplate[] =
    R"toml(# A Flyball rig file. Its inputs are actuators, and its outputs are sensors.
# `flyball rig check` finds mistakes in it, and `flyball probe` reads the sensors and moves nothing.
version = 1
name = "my-rig"
period_s = 0.1  # Aim for 20 to 100 samples in the time that the rig takes to settle.

[link]  # Leave this out if you only train from logs.
protocol = "$PROTOCOL"
$ADDRESS
timeout_s = 0.1  # For each reply.
max_missed = 3   # This many invalid samples in a row trip the run.
$WATCHDOG

[[input]]  # One of these for each actuator.
name = "heater"
unit = "%"
min = 0.0    # Commands never leave this range.
max = 100.0
safe = 0.0   # Written whenever a run ends.
# max_rate = 50.0  # Per second.
$INPUT

[[output]]  # One of these for each sensor.
name = "temperature"
unit = "°C"
min = 0.0    # Leaving this range trips the run.
max = 90.0
# column = "Temp (C)"  # Its header in logs, if that is not its name.
$OUTPUT

[task]
# settling_time_s = 5.0  # Or aggressiveness, from 0 to 1, or move_weight.
# preview = 30           # Samples of future reference that the policy is given.

[[task.track]]  # One of these for each output that is to follow a reference.
output = "temperature"
min = 30.0   # The range that references will cover.
max = 60.0

# An unstable rig is recorded on top of a rough PID:
# [[stabiliser]]
# input = "heater"
# output = "temperature"
# kp = 5.0

# Optional equations, with which flyball-sim stands in for the rig.
[simulation.states]
temperature = { initial = 20.0, rate = "(20 + 0.6*heater - temperature) / 3" }

[simulation.outputs]
temperature = { noise = 0.05 }
)toml";

constexpr char kTcpAddress[] =
    "host = \"127.0.0.1\"\nport = 5020  # Real devices usually listen on 502.";
constexpr char kSerialAddress[] =
    "device = \"/dev/ttyUSB0\"  # A name from /dev/serial/by-id survives replugging.\nbaud = "
    "115200";

std::string Template(Protocol protocol) {
  const LinkSpec link{.protocol = protocol};
  const bool modbus = link.is_modbus();
  return absl::StrReplaceAll(
      kTemplate,
      {{"$PROTOCOL", ProtocolName(protocol)},
       {"$ADDRESS",
        absl::StrCat(
            link.is_serial() ? kSerialAddress : kTcpAddress,
            modbus && link.is_serial() ? "\nparity = \"none\"  # Or \"even\" or \"odd\"." : "",
            modbus ? "\nunit = 1" : "")},
       {"$WATCHDOG",
        modbus ? "# heartbeat = { table = \"holding\", address = 9 }  # A counter for the device's "
                 "watchdog."
               : "watchdog_s = 1.0  # The board applies the safe values after this much silence."},
       {"$INPUT",
        modbus
            ? "# Addresses count from 0, so 40001 is holding 0. value = raw × scale + offset.\n"
              "modbus = { table = \"holding\", address = 0, type = \"int16\", scale = 0.01 }"
            : "# value = raw × scale + offset. The Arduino sketch takes whole counts up to 255.\n"
              "serial = { index = 0, scale = 0.392156862, decimals = 0 }"},
       {"$OUTPUT",
        modbus ? "# If readings are absurd, try the orders CDAB, BADC and DCBA.\n"
                 "modbus = { table = \"input\", address = 0, type = \"float32\", order = \"ABCD\" }"
               : "serial = { index = 0, scale = 0.48828125 }  # An LM35 on a 5 V converter."}});
}

absl::StatusOr<std::string> InitialText(const Arguments& arguments) {
  if (arguments.Has("--example")) {
    if (arguments.Has("--protocol"))
      return absl::InvalidArgumentError("Give --example or --protocol, not both.");
    return ExampleRig(arguments.Text("--example"));
  }
  const std::string wanted = arguments.Text("--protocol", ProtocolName(Protocol::kModbusTcp));
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(Protocol::kTclab); ++i) {
    const auto protocol = static_cast<Protocol>(i);
    if (names.emplace_back(ProtocolName(protocol)) != wanted) continue;
    return protocol == Protocol::kTclab ? ExampleRig(wanted) : Template(protocol);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("There is no protocol `", wanted, "`.", Suggest(wanted, names)));
}

absl::Status WriteNewFile(const std::string& path, const std::string& text) {
  std::FILE* file = std::fopen(path.c_str(), "wx");
  if (file == nullptr && errno == EEXIST) {
    return absl::AlreadyExistsError(path +
                                    " exists already, and was left alone. Choose another name.");
  }
  if (file != nullptr) {
    const bool written = std::fputs(text.c_str(), file) >= 0;
    if (std::fclose(file) == 0 && written) return absl::OkStatus();
  }
  const std::string cause = std::strerror(errno);
  if (file != nullptr) std::remove(path.c_str());
  return absl::InvalidArgumentError(absl::StrCat("Cannot write ", path, ": ", cause, "."));
}

absl::Status Init(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::string text, InitialText(arguments));
  const std::string path = arguments.Text("FILE", "rig.toml");
  if (path == "-") {
    PrintRaw(text);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(WriteNewFile(path, text));
  arguments.json() ? PrintJson(Json::Object({{"file", path}}))
                   : Print("Wrote " + path + ". Edit it to match your rig.");
  SuggestNext("flyball probe " + ShellWord(path));
  return absl::OkStatus();
}

std::string Range(double min, double max) {
  return absl::StrCat(FormatNumber(min), " to ", FormatNumber(max));
}

std::string Place(const LinkSpec& link, const Channel& channel) {
  const Register& place = channel.modbus;
  if (link.is_modbus()) {
    return absl::StrCat(
        "unit ", place.unit, ", ", TableName(place.table), " ", place.address,
        place.width() > 1 ? absl::StrCat(" to ", place.address + place.width() - 1) : "");
  }
  return link.line.templated() ? "" : absl::StrCat("index ", channel.index);
}

TextTable DescribeSignals(const RigFile& file) {
  const Rig& rig = file.rig;
  TextTable rows = {{"SIGNAL", "KIND", "UNIT", "LIMITS", "SAFE", "REFERENCES", "ON THE WIRE"}};
  for (std::size_t i = 0; i < rig.inputs.size(); ++i) {
    const Input& input = rig.inputs[i];
    rows.push_back({input.name, "input", input.unit, Range(input.min, input.max),
                    input.safe ? FormatNumber(*input.safe) : "", "",
                    file.link ? Place(*file.link, file.link->inputs[i]) : ""});
  }
  for (std::size_t i = 0; i < rig.outputs.size(); ++i) {
    const Output& output = rig.outputs[i];
    const auto track = std::ranges::find(rig.task.tracks, i, &Track::output);
    rows.push_back({output.name, "output", output.unit, Range(output.min, output.max), "",
                    track == rig.task.tracks.end() ? "" : Range(track->min, track->max),
                    file.link ? Place(*file.link, file.link->outputs[i]) : ""});
  }
  return rows;
}

Json ToJson(const RigFile& file) {
  const auto list = [](const auto& signals) {
    std::vector<Json> items;
    for (const Signal& signal : signals) {
      items.push_back(Json::Object({{"name", signal.name},
                                    {"unit", signal.unit},
                                    {"min", signal.min},
                                    {"max", signal.max}}));
    }
    return Json::Array(items);
  };
  return Json::Object({{"name", file.rig.name},
                       {"period_s", file.rig.period_s},
                       {"protocol", file.link ? Json(ProtocolName(file.link->protocol)) : Json()},
                       {"address", file.link ? Json(file.link->address()) : Json()},
                       {"inputs", list(file.rig.inputs)},
                       {"outputs", list(file.rig.outputs)}});
}

absl::Status Check(const Arguments& arguments) {
  const std::string path = arguments.Text("FILE");
  ASSIGN_OR_RETURN(const RigFile file, ReadRigFile(path));
  if (arguments.json()) {
    PrintJson(ToJson(file));
    return absl::OkStatus();
  }
  Print(absl::StrCat(
      path, " is valid: ", file.rig.name, ", every ", FormatSeconds(file.rig.period_s), ", ",
      file.link ? absl::StrCat(ProtocolName(file.link->protocol), " at ", file.link->address())
                : "with no link",
      "."));
  PrintTable(DescribeSignals(file));
  if (file.rig.task.tracks.empty()) Warn("There is no [[task.track]], which training needs.");
  SuggestNext((file.link ? "flyball probe " : "flyball train LOG --rig ") + ShellWord(path));
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> RigFileCommands() {
  return {
      {.name = "rig init",
       .summary = "Write a commented rig file to start from",
       .example =
           "flyball rig init tank.toml --protocol modbus-rtu\nflyball rig init --example pendulum",
       .parameters =
           {{"FILE", "Where to write it, or - to print it (default: rig.toml)", Takes::kPath},
            {"--protocol NAME",
             "modbus-tcp (the default), modbus-rtu, modbus-rtu-over-tcp, serial-line or tclab"},
            {"--example NAME", "Copy an example, such as surge-tank, heaters or arduino"}},
       .run = Init},
      {.name = "rig check",
       .summary = "Check a rig file, and show how it is understood",
       .example = "flyball rig check tank.toml",
       .parameters = {{"FILE", "The rig file", Takes::kPath, kRequired}},
       .run = Check},
  };
}

}  // namespace flyball
