// The keys of [link] that describe a serial-line board.
#include <algorithm>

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

}  // namespace

LineExchange ParseLineReadback(const TomlSection& readback, const Rig& rig, int input) {
  const std::string& name = rig.inputs[input].name;
  LineExchange exchange{ParseTemplate(readback.Need("request"), "request", {}),
                        ParseTemplate(readback.Need("reply"), "reply", NamesOf(rig.inputs))};
  if (exchange.reply &&
      std::ranges::count(exchange.reply->fields, input, &LineTemplate::Field::signal) != 1) {
    readback.Fail("reply", absl::StrCat("`{", name, "}` must appear once in this `reply`."));
  }
  return exchange;
}

LineSpec ParseLineProtocol(const TomlSection& link, const Rig& rig) {
  LineSpec line;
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
  if (line.reads.empty() && line.writes.empty()) {
    line.watchdog_s = link.Number("watchdog_s", {2 * rig.period_s, 1e6})
                          .value_or(std::max(1.0, 5 * rig.period_s));
    return line;
  }
  CheckEachOnce(link, "read", line.reads, &LineExchange::reply, outputs);
  CheckEachOnce(link, "write", line.writes, &LineExchange::request, inputs);
  if (identity.present())
    line.identity_request = OneLine(identity.Need("request"), "request").value_or("");
  line.heartbeat = OneLine(link, "heartbeat").value_or("");
  line.line_end = link.Text("line_end").value_or(line.line_end);
  if (line.line_end != "\n" && line.line_end != "\r" && line.line_end != "\r\n") {
    link.Fail("line_end", R"(`line_end` must be "\n", "\r" or "\r\n".)");
  }
  return line;
}

}  // namespace flyball
