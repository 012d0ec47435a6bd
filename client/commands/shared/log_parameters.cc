#include "client/commands/shared/log_parameters.h"

#include <algorithm>
#include <climits>

#include "control/rig/status.h"

namespace flyball {

std::vector<Parameter> LogParameters() {
  return {
      {"--encoding NAME", "The log's encoding, such as utf-16le or shift_jis"},
      {"--separator CHARACTER", "The log's separator: one character, `tab` or `space`"},
      {"--decimal MARK", "point or comma"},
      {"--header-line N", "The line of the header, from 1; 0 for none", Takes::kCount},
      {"--time-column COLUMN", "A header, a number from 1, or `none`"},
      {"--time-unit UNIT", "ns, us, ms, s, min, h or d"},
      {"--date-order ORDER", "dmy, mdy or ymd"},
      {"--skip-bad-rows", "Leave out the rows that cannot be read, and say so", Takes::kNothing},
  };
}

absl::StatusOr<LogOptions> LogOptionsFrom(const Arguments& arguments) {
  LogOptions options = {.encoding = arguments.Text("--encoding"),
                        .separator = arguments.Text("--separator"),
                        .decimal = arguments.Text("--decimal"),
                        .time_column = arguments.Text("--time-column"),
                        .time_unit = arguments.Text("--time-unit"),
                        .date_order = arguments.Text("--date-order"),
                        .skip_bad_rows = arguments.Has("--skip-bad-rows")};
  if (const auto line = arguments.Count("--header-line")) {
    options.header_line = std::min<std::int64_t>(*line, INT_MAX);
  }
  RETURN_IF_ERROR(CheckLogOptions(options));
  return options;
}

}  // namespace flyball
