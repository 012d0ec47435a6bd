#include "client/commands/shared/starter_rigs.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "control/rig/link_spec.h"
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
# timeout_s = 0.1  # For each reply; by default, the period.
max_missed = 3     # This many invalid samples in a row trip the run.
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

// What takes the place of $WATCHDOG, $INPUT and $OUTPUT.
struct Wiring {
  const char *watchdog, *input, *output;
};

constexpr Wiring kModbus = {
    R"(# heartbeat = { table = "holding", address = 9 }  # A counter for the device's watchdog.)",
    "# Addresses count from 0, so 40001 is holding 0. value = raw × scale + offset.\n"
    R"(modbus = { table = "holding", address = 0, type = "int16", scale = 0.01 })",
    "# If readings are absurd, try the orders CDAB, BADC and DCBA.\n"
    R"(modbus = { table = "input", address = 0, type = "float32", order = "ABCD" })"};
constexpr Wiring kFirmware = {
    "watchdog_s = 1.0  # The board applies the safe values after this much silence.",
    "# value = raw × scale + offset. The Arduino sketch takes whole counts up to 255.\n"
    "serial = { index = 0, scale = 0.392156862, decimals = 0 }",
    "serial = { index = 0, scale = 0.48828125 }  # An LM35 on a 5 V converter."};

// A protocol that is not here starts from the example rig of its name.
constexpr std::tuple<const char*, const char*, const char*, Wiring> kStarters[] = {
    {"modbus-tcp", kTcpAddress, "\nunit = 1", kModbus},
    {"modbus-rtu", kSerialAddress, "\nparity = \"none\"  # Or \"even\" or \"odd\".\nunit = 1",
     kModbus},
    {"modbus-rtu-over-tcp", kTcpAddress, "\nunit = 1", kModbus},
    {"serial-line", kSerialAddress, "", kFirmware}};

}  // namespace

// Defined by the build.
const std::map<std::string_view, std::string_view>& ExampleRigs();

absl::StatusOr<std::string> ExampleRig(const std::string& name) {
  std::vector<std::string> names;
  for (const auto& [file, text] : ExampleRigs()) {
    names.emplace_back(file.substr(0, file.rfind('.')));
    if (names.back() == name) return std::string(text);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("There is no example `", name, "`.", Suggest(name, names)));
}

absl::StatusOr<std::string> RigTemplate(const std::string& protocol_name) {
  for (const auto& [name, address, settings, wiring] : kStarters) {
    if (name != protocol_name) continue;
    return absl::StrReplaceAll(kTemplate, {{"$PROTOCOL", name},
                                           {"$ADDRESS", absl::StrCat(address, settings)},
                                           {"$WATCHDOG", wiring.watchdog},
                                           {"$INPUT", wiring.input},
                                           {"$OUTPUT", wiring.output}});
  }
  const std::vector<std::string> names = ProtocolNames();
  if (std::ranges::count(names, protocol_name) > 0) return ExampleRig(protocol_name);
  return absl::InvalidArgumentError(
      absl::StrCat("There is no protocol `", protocol_name, "`.", Suggest(protocol_name, names)));
}

}  // namespace flyball
