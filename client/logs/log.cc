#include "client/logs/log.h"

#include "absl/strings/str_format.h"
#include "client/logs/mat_log.h"
#include "client/logs/text/text_log.h"
#include "client/logs/words.h"

namespace flyball {

absl::Status CheckLogOptions(const LogOptions& options) {
  const auto refuse = [](const char* option, const std::string& value, const char* choices) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s takes %s, not %s.", option, choices, Quoted(value)));
  };
  if (options.separator.size() > 1 && !IsOneOf(options.separator, {"tab", "space"})) {
    return refuse("--separator", options.separator, "one character, tab or space");
  }
  if (!IsOneOf(options.decimal, {"", "point", "comma"})) {
    return refuse("--decimal", options.decimal, "point or comma");
  }
  if (!options.time_unit.empty() && !SecondsPer(options.time_unit)) {
    return refuse("--time-unit", options.time_unit, "ns, us, ms, s, min, h or d");
  }
  if (!IsOneOf(options.date_order, {"", "dmy", "mdy", "ymd"})) {
    return refuse("--date-order", options.date_order, "dmy, mdy or ymd");
  }
  return absl::OkStatus();
}

absl::Status BadCellError(const Log& log, const LogBlock& block, const BadCell& cell) {
  const LogColumn& column = log.columns()[cell.column];
  return absl::InvalidArgumentError(absl::StrFormat(
      "%s:%d: %s in column %s is not a %s. Correct or empty the cell on line %d, or leave such "
      "rows out with --skip-bad-rows.",
      log.name(), block.lines[cell.row], Quoted(cell.text), Quoted(column.header),
      column.is_clock ? "time like those above it" : "number", block.lines[cell.row]));
}

absl::StatusOr<std::unique_ptr<Log>> OpenLog(const std::string& path, const LogOptions& options) {
  return HasMatExtension(path) ? OpenMatLog(path) : OpenTextLog(path, options);
}

}  // namespace flyball
