// [link]: the protocols, and the keys that they share.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "control/rig/rig_tables.h"

namespace flyball {
namespace {

struct Protocol {
  const char* name;
  bool over_tcp;
  void (*parse)(const LinkTables&, LinkSpec&);
};

constexpr Protocol kProtocols[] = {
    {"modbus-tcp", true, ParseModbus},
    {"modbus-rtu", false, ParseModbusRtu},
    {"modbus-rtu-over-tcp", true, ParseModbusRtu},
    {"serial-line", false, ParseSerialLine},
    {"tclab", false, ParseTclab},
};

// A device's copy of a command is late by a scan or so, and an actuator by more.
constexpr double kCopyLagS = 1, kMeasuredLagS = 5;

SerialSpec ParseSerial(const TomlSection& link) {
  SerialSpec serial;
  serial.device = link.Text("device").value_or("");
  serial.baud = link.Integer("baud", 50, 12'000'000).value_or(serial.baud);
  serial.parity = "NEO"[link.Choice("parity", {"none", "even", "odd"}).value_or(0)];
  serial.data_bits = link.Integer("data_bits", 7, 8).value_or(serial.data_bits);
  serial.stop_bits = link.Integer("stop_bits", 1, 2).value_or(serial.stop_bits);
  serial.rs485 = link.Flag("rs485").value_or(false);
  return serial;
}

}  // namespace

double Channel::FromRaw(double raw) const {
  // 700 × 0.01 is 7.000000000000001, which would be past a limit of 7. 700 / 100 is 7.
  const double divisor = 1 / scale;
  return (divisor == std::round(divisor) ? raw / divisor : raw * scale) + offset;
}

double Channel::Reading(double raw) const {
  const double value = FromRaw(raw);
  return std::isfinite(value) && std::ranges::count(no_value, raw) == 0 ? value : NAN;
}

std::string LinkSpec::address() const {
  if (is_serial()) return serial.device;
  return host.find(':') == host.npos ? absl::StrCat(host, ":", port)
                                     : absl::StrCat("[", host, "]:", port);
}

std::vector<std::string> ProtocolNames() { return NamesOf(kProtocols); }

Channel ParseScaling(const TomlSection& section, bool written) {
  Channel channel{.scale = section.Number("scale").value_or(1),
                  .offset = section.Number("offset").value_or(0)};
  if (channel.scale == 0) section.Fail("scale", "`scale` must not be 0.");
  if (!written) channel.no_value = section.Numbers("no_value");
  return channel;
}

void ParseReadbacks(const LinkTables& tables, LinkSpec& spec,
                    const std::function<std::optional<Readback>(const TomlSection&, int)>& find) {
  for (int i = 0; i < std::ssize(tables.inputs) && tables.link.ok(); ++i) {
    if (tables.inputs[i].HasText("readback")) {
      tables.inputs[i].Choice("readback", {"none"});
      continue;
    }
    const TomlSection section = tables.inputs[i].Table("readback");
    std::optional<Readback>& readback = spec.readbacks[i] = find(section, i);
    if (!readback) continue;
    const double share = readback->named ? kMeasuredTolerance : kCopyTolerance;
    readback->tolerance =
        section.Number("tolerance", kNotNegative)
            .value_or(std::max(share * tables.rig.inputs[i].span(), readback->tolerance));
    readback->lag_s = section.Number("lag_s", {0, 3600, true})
                          .value_or(readback->named ? kMeasuredLagS : kCopyLagS);
  }
}

std::optional<LinkSpec> ParseLink(const LinkTables& tables) {
  const auto& [link, inputs, outputs, rig] = tables;
  LinkSpec spec{.readbacks = std::vector<std::optional<Readback>>(inputs.size())};
  for (const TomlSection& input : inputs) {
    if (link.present()) input.Need("safe", "It is the value to write when a run ends.");
    input.Has("readback");  // Its keys depend on the protocol, so they are judged only with one.
  }
  if (link.present()) link.Need("protocol");
  const std::optional<int> chosen = link.Choice("protocol", ProtocolNames());
  spec.host = link.Text("host").value_or("");
  spec.port = link.Integer("port", 1, 65535).value_or(spec.port);
  spec.serial = ParseSerial(link);
  spec.timeout_s =
      link.Number("timeout_s", {0, 60, true}).value_or(std::clamp(rig.period_s, 0.03, 1.0));
  spec.connect_timeout_s =
      link.Number("connect_timeout_s", {0, 60, true}).value_or(spec.connect_timeout_s);
  spec.pause_s = link.Number("pause_s", {0, 10}).value_or(0);
  spec.max_missed = link.Integer("max_missed", 1, 10'000).value_or(spec.max_missed);
  if (chosen) {
    spec.protocol_name = kProtocols[*chosen].name;
    spec.over_tcp = kProtocols[*chosen].over_tcp;
    link.Need(spec.over_tcp ? "host" : "device");
    kProtocols[*chosen].parse(tables, spec);
  } else {
    link.Keys();  // Without a protocol, none of them can be called unknown.
  }
  for (const auto check : {ParseModbusSignals, ParseSerialSignals}) {
    LinkSpec unused;
    check(tables, unused);
  }
  return chosen ? std::optional(std::move(spec)) : std::nullopt;
}

}  // namespace flyball
