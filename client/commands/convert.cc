#include <cmath>

#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"
#include "client/commands/shared/log_parameters.h"
#include "client/logs/log.h"
#include "client/logs/table_writer.h"
#include "control/rig/number.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

using RowVisitor = std::function<void(const LogBlock& block, size_t row)>;

// Words in a column that began empty are remarks, and become its text. Others are faults.
absl::StatusOr<std::vector<bool>> FindBadRows(const Log& log, bool skip, LogBlock& block) {
  std::vector<bool> is_bad(block.rows());
  for (const BadCell& cell : block.bad_cells) {
    if (log.columns()[cell.column].is_blank) {
      block.text[cell.column].resize(block.rows());
      block.text[cell.column][cell.row] = cell.text;
    } else if (skip) {
      is_bad[cell.row] = true;
    } else {
      return BadCellError(log, block, cell);
    }
  }
  return is_bad;
}

absl::Status VisitRows(Log& log, const LogOptions& options, const RowVisitor& visit) {
  int64_t skipped = 0;
  for (LogBlock block;;) {
    ASSIGN_OR_RETURN(const bool has_rows, log.Read(block));
    if (!has_rows) break;
    ASSIGN_OR_RETURN(const auto is_bad, FindBadRows(log, options.skip_bad_rows, block));
    for (size_t row = 0; row < block.rows(); ++row) {
      is_bad[row] ? void(++skipped) : visit(block, row);
    }
    RETURN_IF_ERROR(FlushOutput());
  }
  for (const std::string& note : log.Notes()) Note(note);
  if (skipped > 0) Note(absl::StrCat("Bad rows left out: ", skipped, "."));
  return absl::OkStatus();
}

bool HasText(const LogBlock& block, size_t column, size_t row) {
  return !block.text[column].empty() && !block.text[column][row].empty();
}

absl::Status PrintCsv(Log& log, const LogOptions& options, const std::vector<std::string>& names) {
  std::string text = CsvHeader(names);
  return VisitRows(log, options, [&](const LogBlock& block, size_t row) {
    for (size_t c = 0; c < names.size(); ++c) {
      if (!std::isnan(block.values[c][row])) AppendNumber(block.values[c][row], text);
      if (HasText(block, c, row)) text += CsvCell(block.text[c][row]);
      text += ',';
    }
    text.back() = '\n';
    PrintRaw(text);
    text.clear();
  });
}

absl::Status PrintAsJson(Log& log, const LogOptions& options,
                         const std::vector<std::string>& names) {
  std::string before = "{\"columns\":" + Json::ArrayOf(names).text() + ",\"rows\":[";
  RETURN_IF_ERROR(VisitRows(log, options, [&](const LogBlock& block, size_t row) {
    std::vector<Json> cells;
    for (size_t c = 0; c < names.size(); ++c) {
      cells.push_back(HasText(block, c, row) ? Json(block.text[c][row]) : block.values[c][row]);
    }
    PrintRaw(std::exchange(before, ",") + Json::Array(cells).text());
  }));
  PrintRaw((before == "," ? "" : before) + "]}\n");
  return absl::OkStatus();
}

absl::Status Convert(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const LogOptions options, LogOptionsFrom(arguments));
  ASSIGN_OR_RETURN(const std::unique_ptr<Log> log, OpenLog(arguments.Text("FILE"), options));
  std::vector<std::string> names;
  for (const LogColumn& column : log->columns()) names.push_back(column.header);
  return arguments.json() ? PrintAsJson(*log, options, names) : PrintCsv(*log, options, names);
}

}  // namespace

std::vector<Command> ConvertCommands() {
  std::vector<Parameter> parameters = LogParameters();
  parameters.insert(
      parameters.begin(),
      {"FILE", "A text log, a MATLAB file, or - for standard input", Takes::kPath, kRequired});
  return {{.name = "convert",
           .summary = "Print a log as Flyball reads it, as plain CSV",
           .details = "It prints one header row and every data row, at full precision. Dates and "
                      "times of day become seconds since the first row. What was understood goes "
                      "to standard error.",
           .example = "flyball convert scope.lvm > scope.csv",
           .parameters = std::move(parameters),
           .run = Convert}};
}

}  // namespace flyball
