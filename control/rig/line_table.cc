// The keys of [link] for boards that speak in lines, and the `serial` tables of the signals.
#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "control/rig/rig_tables.h"
#include "control/rig/suggest.h"

namespace flyball {
namespace {

constexpr std::size_t kMaxTemplateLength = 1000;

std::optional<std::string> OneLine(const TomlSection& section, const char* key) {
  std::optional<std::string> text = section.Text(key);
  if (text && (text->size() > kMaxTemplateLength || text->find_first_of("\r\n") != text->npos)) {
    section.Fail(key, absl::StrCat("`", key, "` must be one line of at most ", kMaxTemplateLength,
                                   " bytes. Its ending is set by `line_end`."));
    return {};
  }
  return text;
}

// "{name}" is a signal, "{}" any text, and "{{" a brace.
std::optional<LineTemplate> ParseTemplate(const TomlSection& section, const char* key,
                                          const std::vector<std::string>& names) {
  const std::optional<std::string> text = OneLine(section, key);
  if (!text) return {};
  LineTemplate line;
  for (std::size_t at = 0; at < text->size(); ++at) {
    const char c = (*text)[at];
    const bool doubled = (c == '{' || c == '}') && (*text)[at + 1] == c;
    const std::size_t close = text->find('}', at);
    if (c != '{' || doubled || close == text->npos) {
      line.end += c;
      at += doubled;
      continue;
    }
    const std::string name = text->substr(at + 1, close - at - 1);
    at = close;
    LineTemplate::Field& field = line.fields.emplace_back();
    std::swap(field.before, line.end);
    if (const auto found = std::ranges::find(names, name); found != names.end()) {
      field.signal = found - names.begin();
    } else if (!name.empty() || std::string_view(key) == "request") {
      section.Fail(key, absl::StrCat("`{", name, "}` names no signal that this line can carry.",
                                     Suggest(name, names)));
    }
  }
  return line;
}

void CheckEachOnce(const TomlSection& link, const char* key,
                   const std::vector<LineExchange>& exchanges,
                   std::optional<LineTemplate> LineExchange::*part,
                   const std::vector<std::string>& names) {
  for (int signal = 0; signal < std::ssize(names); ++signal) {
    std::size_t uses = 0;
    for (const LineExchange& exchange : exchanges) {
      if (!(exchange.*part)) continue;
      uses += std::ranges::count((exchange.*part)->fields, signal, &LineTemplate::Field::signal);
    }
    if (uses == 1) continue;
    link.Fail(key, absl::StrCat("`{", names[signal], "}` must appear in the `",
                                part == &LineExchange::reply ? "reply" : "request",
                                "` of exactly one [[link.", key, "]]."));
  }
}

LineExchange ParseReadback(const TomlSection& readback, const Rig& rig, int input) {
  const std::string& name = rig.inputs[input].name;
  LineExchange exchange{ParseTemplate(readback.Need("request"), "request", {}),
                        ParseTemplate(readback.Need("reply"), "reply", NamesOf(rig.inputs))};
  if (exchange.reply &&
      std::ranges::count(exchange.reply->fields, input, &LineTemplate::Field::signal) != 1) {
    readback.Fail("reply", absl::StrCat("`{", name, "}` must appear once in this `reply`."));
  }
  return exchange;
}

// By default, enough for 10,000 steps over the range.
int Decimals(const TomlSection& serial, double raw_span) {
  const double enough =
      raw_span > 0 ? std::clamp(std::ceil(4 - std::log10(raw_span)), 0.0, 15.0) : 0;
  const int decimals = serial.Integer("decimals", 0, 15).value_or(enough);
  if (serial.present() && raw_span * std::pow(10, decimals) < 1 - 1e-9) {
    serial.Fail("decimals", "The input's whole range is less than one step. Raise `decimals`.");
  }
  return decimals;
}

Channel ParseChannel(const TomlSection& serial, int index, bool written) {
  Channel channel = ParseScaling(serial, written);
  channel.index = serial.Integer("index", 0, kMaxSignals - 1).value_or(index);
  return channel;
}

void ParseFirmware(const LinkTables& tables, const std::string& identity, LinkSpec& spec) {
  const double period_s = tables.rig.period_s;
  spec.protocol = FirmwareSpec{
      identity,
      tables.link.Number("watchdog_s", {2 * period_s, 1e6}).value_or(std::max(1.0, 5 * period_s))};
  spec.feeds_watchdog = true;
  for (Channel& input : spec.inputs) input.written = {absl::StrCat(input.index)};
  for (auto* channels : {&spec.inputs, &spec.outputs}) {
    for (Channel& channel : *channels) channel.place = absl::StrCat("index ", channel.index);
  }
  // The firmware reports what took effect, which may be coarse.
  ParseReadbacks(tables, spec, [&](const TomlSection&, int i) {
    return Readback{.channel = spec.inputs[i],
                    .tolerance = kMeasuredTolerance * tables.rig.inputs[i].span()};
  });
}

// No input is written without all the requests.
void NameWrites(const TemplateSpec& line, LinkSpec& spec) {
  for (const LineExchange& write : line.writes) {
    if (!write.request) continue;
    std::string request;
    for (const LineTemplate::Field& field : write.request->fields) request += field.before + "{}";
    for (Channel& input : spec.inputs) input.written.push_back(request + write.request->end);
  }
}

}  // namespace

void ParseSerialSignals(const LinkTables& tables, LinkSpec& spec) {
  for (int i = 0; i < std::ssize(tables.inputs); ++i) {
    const TomlSection serial = tables.inputs[i].Table("serial");
    Channel input = ParseChannel(serial, i, true);
    input.decimals = Decimals(serial, tables.rig.inputs[i].span() / std::abs(input.scale));
    if (std::ranges::count(spec.inputs, input.index, &Channel::index) > 0)
      serial.Fail("index", "Two inputs have the same `index`.");
    spec.inputs.push_back(input);
  }
  for (int i = 0; i < std::ssize(tables.outputs); ++i)
    spec.outputs.push_back(ParseChannel(tables.outputs[i].Table("serial"), i, false));
}

// With no reads and writes, the board has Flyball's firmware.
void ParseSerialLine(const LinkTables& tables, LinkSpec& spec) {
  ParseSerialSignals(tables, spec);
  const TomlSection& link = tables.link;
  const Rig& rig = tables.rig;
  TemplateSpec line;
  const std::vector<std::string> inputs = NamesOf(rig.inputs), outputs = NamesOf(rig.outputs);
  for (const TomlSection& read : link.Tables("read", kMaxSignals)) {
    line.reads.push_back(
        {ParseTemplate(read, "request", {}), ParseTemplate(read.Need("reply"), "reply", outputs)});
  }
  for (const TomlSection& write : link.Tables("write", kMaxSignals)) {
    line.writes.push_back({ParseTemplate(write.Need("request"), "request", inputs),
                           ParseTemplate(write, "reply", inputs)});
  }
  const TomlSection identity = link.Table("identity");
  if (identity.present()) line.identity = OneLine(identity.Need("reply"), "reply").value_or("");
  if (line.reads.empty() && line.writes.empty()) return ParseFirmware(tables, line.identity, spec);
  CheckEachOnce(link, "read", line.reads, &LineExchange::reply, outputs);
  CheckEachOnce(link, "write", line.writes, &LineExchange::request, inputs);
  if (identity.present())
    line.identity_request = OneLine(identity.Need("request"), "request").value_or("");
  line.heartbeat = OneLine(link, "heartbeat").value_or("");
  line.line_end = link.Text("line_end").value_or(line.line_end);
  if (line.line_end != "\n" && line.line_end != "\r" && line.line_end != "\r\n") {
    link.Fail("line_end", R"(`line_end` must be "\n", "\r" or "\r\n".)");
  }
  spec.feeds_watchdog = !line.heartbeat.empty();
  line.readbacks.resize(inputs.size());
  ParseReadbacks(tables, spec, [&](const TomlSection& section, int i) -> std::optional<Readback> {
    if (!section.present()) return {};
    line.readbacks[i] = ParseReadback(section, rig, i);
    return Readback{.named = true, .channel = spec.inputs[i]};
  });
  NameWrites(line, spec);
  spec.protocol = std::move(line);
}

void ParseTclab(const LinkTables& tables, LinkSpec& spec) {
  ParseSerialSignals(tables, spec);
  const auto& [link, inputs, outputs, rig] = tables;
  if (!link.Has("baud")) spec.serial.other_baud = 9600;  // Before 1.2.3.
  TclabSpec line{{.readbacks = std::vector<LineExchange>(inputs.size()),
                  .identity_request = "VER",
                  .identity = "TCLab"}};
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
  if (link.Has("heartbeat")) link.Fail("heartbeat", "A stock TCLab has no watchdog to feed.");
  ParseReadbacks(tables, spec, [&](const TomlSection&, int i) {
    line.readbacks[i] = {LineTemplate{.end = "R" + tables.rig.inputs[i].name.substr(1)},
                         LineTemplate{{{"", i}}}};
    return Readback{.channel = spec.inputs[i]};
  });
  NameWrites(line, spec);
  spec.protocol = std::move(line);
}

}  // namespace flyball
