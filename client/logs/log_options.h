#pragma once

#include <optional>
#include <string>

namespace flyball {

// Each option settles one thing that is otherwise worked out from the file.
struct LogOptions {
  std::string encoding;            // --encoding: a name such as "utf-16le" or "shift_jis".
  char separator = 0;              // --separator. A space stands for any run of blanks.
  char decimal = 0;                // --decimal: '.' or ','.
  std::optional<int> header_line;  // --header-line: counted from 1; 0 means no header.
  std::string time_column;         // --time-column: a header, a number from 1, or "none".
  std::string time_unit;           // --time-unit: ns, us, ms, s, min, h or d.
  std::string time_format;         // --time-format: as for strptime.
  std::string date_order;          // --date-order: "dmy", "mdy" or "ymd".
  bool skip_bad_rows = false;      // --skip-bad-rows: leave out what cannot be read, and say so.
};

}  // namespace flyball
