// [link], and the `modbus` and `serial` tables of the signals.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "control/rig/number.h"
#include "control/rig/rig_tables.h"

namespace flyball {
namespace {

// Each in the order of its enumeration.
constexpr const char* kProtocols[] = {"modbus-tcp", "modbus-rtu", "modbus-rtu-over-tcp",
                                      "serial-line", "tclab"};
constexpr const char* kTables[] = {"coil", "discrete", "input", "holding"};
constexpr const char* kTypes[] = {"bit",   "int16",  "uint16",  "int32",  "uint32",
                                  "int64", "uint64", "float32", "float64"};
constexpr const char* kOrders[] = {"ABCD", "CDAB", "BADC", "DCBA"};
constexpr int kWidths[] = {1, 1, 1, 2, 2, 4, 4, 2, 4};

// A device's copy of a command differs from it only by rounding, and for a scan or so. What is
// measured at the actuator is less exact and slower. Tolerances are shares of the input's range.
constexpr double kCopyTolerance = 0.01, kCopyLagS = 1;
constexpr double kMeasuredTolerance = 0.05, kMeasuredLagS = 5;

template <typename Enum, std::size_t size>
Enum Choose(const TomlSection& section, const char* key, const char* const (&names)[size],
            Enum otherwise) {
  return static_cast<Enum>(
      section.Choice(key, {names, names + size}).value_or(static_cast<int>(otherwise)));
}

bool IsSigned(RegisterType type) {
  return type == RegisterType::kInt16 || type == RegisterType::kInt32 ||
         type == RegisterType::kInt64;
}

class ChannelParser {
 public:
  ChannelParser(const TomlSection& link, const LinkSpec& spec)
      : spec_(spec), wired_(link.present()), unit_(Unit(link).value_or(1)) {}

  Register ParseRegister(const TomlSection& section, RegisterType usual, bool written) {
    Register place{.unit = Unit(section).value_or(unit_)};
    place.table = Choose(section, "table", kTables, RegisterTable::kHolding);
    const bool bits = place.table <= RegisterTable::kDiscrete;
    place.type = Choose(section, "type", kTypes, bits ? RegisterType::kBit : usual);
    place.order = Choose(section, "order", kOrders, ByteOrder::kAbcd);
    place.address =
        section.Need("address").Integer("address", 0, 65536 - place.width()).value_or(0);
    if (bits != (place.type == RegisterType::kBit)) {
      section.Fail("type", "Coils and discrete inputs, and only they, have the type `bit`.");
    }
    if (place.width() > spec_.modbus.max_registers) {
      section.Fail("type", "This value is wider than `max_registers`, and cannot be split safely.");
    }
    if (written) Claim(section, place);
    return place;
  }

  Channel Parse(const TomlSection& owner, const Signal& signal, int index, bool written) {
    const TomlSection modbus = owner.Table("modbus"), serial = owner.Table("serial");
    Channel on_line = Scaling(serial, written);
    on_line.index = serial.Integer("index", 0, kMaxSignals - 1).value_or(index);
    if (written) on_line.decimals = Decimals(serial, signal.span() / std::abs(on_line.scale));
    if (written && !indices_.insert(on_line.index).second) {
      serial.Fail("index", "Two inputs have the same `index`.");
    }
    if (wired_ && written) owner.Need("safe", "It is the value to write when a run ends.");
    if (wired_ && spec_.is_modbus()) owner.Need("modbus", "It says which register to use.");
    const Channel in_register = modbus.present() ? ParseModbus(modbus, signal, written) : Channel{};
    return spec_.is_modbus() ? in_register : on_line;
  }

  std::optional<Readback> ParseReadback(const TomlSection& owner, const Rig& rig, int index) {
    if (owner.HasText("readback")) {
      owner.Choice("readback", {"none"});
      return {};
    }
    const TomlSection section = owner.Table("readback");
    const Input& input = rig.inputs[index];
    Readback readback{.channel = spec_.inputs[index]};
    if (spec_.is_modbus() && (section.Has("table") || section.Has("address"))) {
      readback = {.named = true, .channel = ParseModbus(section, input, false)};
      if (!section.Has("unit")) readback.channel.modbus.unit = spec_.inputs[index].modbus.unit;
    } else if (spec_.protocol == Protocol::kTclab) {
      readback.exchange = {LineTemplate{.end = "R" + input.name.substr(!input.name.empty())},
                           LineTemplate{{{"", index}}}};
    } else if (spec_.line.templated()) {
      if (!section.present()) return {};
      readback.named = true;
      readback.exchange = ParseLineReadback(section, rig, index);
    }
    // Flyball's firmware reports what took effect, which may be coarse.
    const bool measured = readback.named || spec_.protocol == Protocol::kSerialLine;
    const bool steps = spec_.is_modbus() && readback.named && !readback.channel.modbus.is_float() &&
                       readback.channel.modbus.type != RegisterType::kBit;
    readback.tolerance =
        section.Number("tolerance", kNotNegative)
            .value_or(std::max((measured ? kMeasuredTolerance : kCopyTolerance) * input.span(),
                               steps ? 0.51 * std::abs(readback.channel.scale) : 0));
    readback.lag_s = section.Number("lag_s", {0, 3600, true})
                         .value_or(readback.named ? kMeasuredLagS : kCopyLagS);
    return readback;
  }

 private:
  std::optional<int> Unit(const TomlSection& section) const {
    const bool bus = spec_.is_modbus() && spec_.protocol != Protocol::kModbusTcp;
    return section.Integer("unit", bus ? 1 : 0, bus ? 247 : 255);
  }

  // By default, enough for 10,000 steps over the range.
  static int Decimals(const TomlSection& serial, double raw_span) {
    const double enough =
        raw_span > 0 ? std::clamp(std::ceil(4 - std::log10(raw_span)), 0.0, 15.0) : 0;
    const int decimals = serial.Integer("decimals", 0, 15).value_or(enough);
    if (serial.present() && raw_span * std::pow(10, decimals) < 1 - 1e-9) {
      serial.Fail("decimals", "The input's whole range is less than one step. Raise `decimals`.");
    }
    return decimals;
  }

  static Channel Scaling(const TomlSection& section, bool written) {
    Channel channel{.scale = section.Number("scale").value_or(1),
                    .offset = section.Number("offset").value_or(0)};
    if (channel.scale == 0) section.Fail("scale", "`scale` must not be 0.");
    if (!written) channel.no_value = section.Numbers("no_value");
    return channel;
  }

  Channel ParseModbus(const TomlSection& section, const Signal& signal, bool written) {
    Channel channel = Scaling(section, written);
    const double a = channel.ToRaw(signal.min), b = channel.ToRaw(signal.max);
    const double low = std::round(std::min(a, b)), high = std::round(std::max(a, b));
    if (!written) section.Need("table", "Sensors are usually in \"input\" or \"holding\".");
    const bool negative = low < 0 && high <= std::numeric_limits<std::int16_t>::max();
    channel.modbus =
        ParseRegister(section, negative ? RegisterType::kInt16 : RegisterType::kUint16, written);
    const Register& place = channel.modbus;
    if (written && (low < place.lowest() || high > place.highest())) {
      section.Fail(
          "type", absl::StrCat("`", signal.name, "` ranges from ", FormatNumber(signal.min), " to ",
                               FormatNumber(signal.max), ", or raw ", FormatNumber(low), " to ",
                               FormatNumber(high), ", which ", kTypes[static_cast<int>(place.type)],
                               " cannot hold. Change the limits, `scale` or `type`."));
    }
    if (written && !place.is_float() && std::abs(a - b) < 1 - 1e-9) {
      section.Fail("scale", absl::StrCat("The whole range of `", signal.name,
                                         "` is less than one step of its register. Set `scale`."));
    }
    for (double& code : channel.no_value) {
      // Manuals give the codes of signed registers as bit patterns, such as 0x8000.
      if (IsSigned(place.type) && code > place.highest()) code += 2 * place.lowest();
      if (code < place.lowest() || code > place.highest()) {
        section.Fail("no_value", "The register cannot hold this `no_value`.");
      } else if (place.type == RegisterType::kFloat32) {
        code = static_cast<float>(code);
      }
    }
    return channel;
  }

  void Claim(const TomlSection& section, const Register& place) {
    if (place.table != RegisterTable::kCoil && place.table != RegisterTable::kHolding) {
      section.Fail("table", "Only the tables \"holding\" and \"coil\" can be written.");
    }
    for (int address = place.address; address < place.address + place.width(); ++address) {
      if (!written_.emplace(place.unit, place.table, address).second) {
        section.Fail("address", absl::StrCat("Address ", address, " is written twice: it overlaps ",
                                             "another input. A 32-bit value takes two addresses."));
      }
    }
  }

  const LinkSpec& spec_;
  const bool wired_;
  const int unit_;
  std::set<std::tuple<int, RegisterTable, int>> written_;
  std::set<int> indices_;
};

SerialSpec ParseSerial(const TomlSection& link, Protocol protocol, double period_s) {
  SerialSpec serial;
  if (protocol == Protocol::kTclab && !link.Has("baud")) serial.other_baud = 9600;  // Before 1.2.3.
  if (protocol == Protocol::kModbusRtuOverTcp) {
    // The converter's bus is taken to be the slowest usual one that could carry the shortest cycle.
    constexpr double kShortestCycleBits = 400;
    serial.baud = std::clamp<double>(kShortestCycleBits / period_s, 9600, serial.baud);
    serial.stop_bits = 2;  // The specification's 11 bits to a character.
  }
  serial.device = link.Text("device").value_or("");
  serial.baud = link.Integer("baud", 50, 12'000'000).value_or(serial.baud);
  serial.parity = "NEO"[link.Choice("parity", {"none", "even", "odd"}).value_or(0)];
  serial.data_bits = link.Integer("data_bits", 7, 8).value_or(serial.data_bits);
  if (serial.data_bits != 8 &&
      (protocol == Protocol::kModbusRtu || protocol == Protocol::kModbusRtuOverTcp)) {
    link.Fail(
        "data_bits",
        "Modbus RTU has 8 data bits. A device with 7 is set to Modbus ASCII: switch it to RTU.");
  }
  serial.stop_bits = link.Integer("stop_bits", 1, 2).value_or(serial.stop_bits);
  serial.rs485 = link.Flag("rs485").value_or(false);
  return serial;
}

void ParseModbusExtras(const TomlSection& link, ChannelParser& parser, ModbusSpec& modbus) {
  if (const TomlSection heartbeat = link.Table("heartbeat"); heartbeat.present()) {
    modbus.heartbeat = parser.ParseRegister(heartbeat, RegisterType::kUint16, true);
  }
  if (const TomlSection identity = link.Table("identity"); identity.present()) {
    modbus.identity = parser.ParseRegister(identity, RegisterType::kUint16, false);
    modbus.identity_value =
        identity.NeedNumber("value", {modbus.identity->lowest(), modbus.identity->highest()});
  }
}

// The stock firmware's commands, as templates.
LineSpec TclabProtocol(const TomlSection& link, const std::vector<TomlSection>& inputs,
                       const std::vector<TomlSection>& outputs, const Rig& rig) {
  LineSpec line{.identity_request = "VER", .identity = "TCLab"};
  for (int i = 0; i < std::ssize(inputs); ++i) {
    const Input& input = rig.inputs[i];
    if (input.name != "Q1" && input.name != "Q2") {
      inputs[i].Fail("name", "A TCLab's inputs are named Q1 and Q2.");
    }
    if (input.min < 0 || input.max > 100)
      inputs[i].Fail("max", "A TCLab's heaters range from 0 to 100.");
    line.writes.push_back({LineTemplate{{{input.name + " ", i}}}, LineTemplate{{{"", i}}}});
    // The PWM count at 100 %, which a board keeps from whatever program used it last.
    const char* power = input.name == "Q1" ? "P1" : "P2";
    line.settings.push_back(
        {power, link.Integer(power, 0, 255).value_or(input.name == "Q1" ? 200 : 100)});
  }
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const std::string& name = rig.outputs[i].name;
    if (name != "T1" && name != "T2")
      outputs[i].Fail("name", "A TCLab's outputs are named T1 and T2.");
    line.reads.push_back({LineTemplate{.end = name}, LineTemplate{{{"", i}}}});
  }
  return line;
}

}  // namespace

int Register::width() const { return kWidths[static_cast<int>(type)]; }

double Register::lowest() const {
  if (is_float()) return -highest();
  return IsSigned(type) ? -std::exp2(16 * width() - 1) : 0;
}

double Register::highest() const {
  if (type == RegisterType::kBit) return 1;
  if (type == RegisterType::kFloat32) return std::numeric_limits<float>::max();
  if (type == RegisterType::kFloat64) return std::numeric_limits<double>::max();
  return std::floor(std::nextafter(std::exp2(16 * width() - IsSigned(type)), 0));
}

double Channel::FromRaw(double raw) const {
  // 700 × 0.01 is 7.000000000000001, which would be past a limit of 7. 700 / 100 is 7.
  const double divisor = 1 / scale;
  return (divisor == std::round(divisor) ? raw / divisor : raw * scale) + offset;
}

std::string LinkSpec::address() const {
  if (is_serial()) return serial.device;
  return host.find(':') == host.npos ? absl::StrCat(host, ":", port)
                                     : absl::StrCat("[", host, "]:", port);
}

const char* ProtocolName(Protocol protocol) { return kProtocols[static_cast<int>(protocol)]; }
const char* TableName(RegisterTable table) { return kTables[static_cast<int>(table)]; }

LinkSpec ParseLink(const TomlSection& link, const std::vector<TomlSection>& inputs,
                   const std::vector<TomlSection>& outputs, const Rig& rig) {
  LinkSpec spec;
  if (link.present()) link.Need("protocol");
  spec.protocol = Choose(link, "protocol", kProtocols, Protocol::kModbusTcp);
  if (link.present()) link.Need(spec.is_serial() ? "device" : "host");
  spec.host = link.Text("host").value_or("");
  spec.port = link.Integer("port", 1, 65535).value_or(spec.port);
  spec.serial = ParseSerial(link, spec.protocol, rig.period_s);
  spec.timeout_s =
      link.Number("timeout_s", {0, 60, true}).value_or(std::clamp(rig.period_s, 0.03, 1.0));
  spec.connect_timeout_s =
      link.Number("connect_timeout_s", {0, 60, true}).value_or(spec.connect_timeout_s);
  spec.pause_s = link.Number("pause_s", {0, 10}).value_or(0);
  spec.max_missed = link.Integer("max_missed", 1, 10'000).value_or(spec.max_missed);
  spec.modbus.max_registers =
      link.Integer("max_registers", 1, 125).value_or(spec.modbus.max_registers);
  spec.modbus.single_writes = link.Flag("single_writes").value_or(false);
  spec.modbus.function_23 = link.Flag("function_23").value_or(false);

  ChannelParser parser(link, spec);
  for (int i = 0; i < std::ssize(inputs); ++i) {
    spec.inputs.push_back(parser.Parse(inputs[i], rig.inputs[i], i, true));
  }
  for (int i = 0; i < std::ssize(outputs); ++i) {
    spec.outputs.push_back(parser.Parse(outputs[i], rig.outputs[i], i, false));
  }
  if (spec.is_modbus() && link.ok()) {
    ParseModbusExtras(link, parser, spec.modbus);
  } else if (spec.protocol == Protocol::kSerialLine) {
    spec.line = ParseLineProtocol(link, rig);
  } else if (spec.protocol == Protocol::kTclab) {
    spec.line = TclabProtocol(link, inputs, outputs, rig);
    if (link.Has("heartbeat")) link.Fail("heartbeat", "A stock TCLab has no watchdog to feed.");
  } else {
    // With a problem already found, the protocol may be a guess: do not call its keys unknown.
    for (const char* key :
         {"heartbeat", "identity", "read", "write", "line_end", "watchdog_s", "P1", "P2"})
      link.Has(key);
  }
  for (int i = 0; i < std::ssize(inputs); ++i) {
    inputs[i].Has(
        "readback");  // Its keys depend on the protocol, so they are judged only with one.
    spec.readbacks.push_back(link.present() && link.ok() ? parser.ParseReadback(inputs[i], rig, i)
                                                         : std::nullopt);
  }
  return spec;
}

}  // namespace flyball
