#include <algorithm>
#include <climits>
#include <cmath>
#include <filesystem>
#include <span>

#include "absl/strings/str_format.h"
#include "client/api/operands.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"
#include "client/commands/shared/log_parameters.h"
#include "client/logs/recording_reader.h"
#include "client/views/table_output.h"
#include "control/runtime/twin_simulation.h"

namespace flyball {
namespace {

using Columns = std::vector<std::vector<double>>;

void Append(const Columns& more, Columns& columns) {
  for (std::size_t i = 0; i < more.size(); ++i) {
    columns[i].insert(columns[i].end(), more[i].begin(), more[i].end());
  }
}

// A rig whose signals name the log's columns.
absl::StatusOr<Rig> ColumnsFor(const Arguments& arguments, const Signature& signature) {
  if (arguments.Has("--rig")) {
    ASSIGN_OR_RETURN(const RigFile file, LoadRig(arguments, arguments.Text("--rig")));
    RETURN_IF_ERROR(CheckSameRig(signature, file.rig));
    return file.rig;
  }
  Rig rig = {.name = signature.rig_name, .period_s = signature.period_s};
  for (const Signal& input : signature.inputs) rig.inputs.push_back({input});
  for (const Signal& output : signature.outputs) rig.outputs.push_back({output});
  return rig;
}

// The twin takes one step to a row, whatever the log's time column says.
void WarnOfOtherPeriod(double step_s, double period_s) {
  if (std::abs(step_s / period_s - 1) < 0.05) return;
  Warn(
      absl::StrFormat("The log's rows are %s apart on average, but each is simulated as one "
                      "period of the twin, %s.",
                      FormatSeconds(step_s), FormatSeconds(period_s)));
}

// Keeps only what a free run needs: the inputs, and the outputs of the warm-up.
absl::StatusOr<Recording> ReadColumns(const std::string& path, const Rig& rig,
                                      const LogOptions& options, std::size_t warmup) {
  ASSIGN_OR_RETURN(const auto reader, RecordingReader::Open(path, rig, options));
  Recording log;
  log.inputs.resize(rig.inputs.size());
  log.outputs.resize(rig.outputs.size());
  std::size_t rows = 0;
  double first_s = 0, last_s = 0;
  for (Recording block;; rows += block.time.size()) {
    ASSIGN_OR_RETURN(const bool more, reader->Read(block));
    if (!more) break;
    if (block.time.empty()) continue;
    if (rows == 0) first_s = block.time.front();
    last_s = block.time.back();
    Append(block.inputs, log.inputs);
    if (rows < warmup) Append(block.outputs, log.outputs);
  }
  for (const std::string& note : reader->Notes()) Note(note);
  if (rows > 1) WarnOfOtherPeriod((last_s - first_s) / static_cast<double>(rows - 1), rig.period_s);
  return log;
}

// The columns are as in the logs that the twin learned from, or else named after the signals, as in
// an exported run.
absl::StatusOr<Recording> ReadLog(const std::string& path, Rig rig, const LogOptions& options,
                                  int warmup) {
  if (warmup == 0) rig.outputs.clear();
  absl::StatusOr<Recording> log = ReadColumns(path, rig, options, warmup);
  if (std::error_code error; log.ok() || !std::filesystem::is_regular_file(path, error)) return log;
  const auto use_name = [](Signal& signal) { signal = {signal.name, signal.unit}; };
  std::ranges::for_each(rig.inputs, use_name);
  std::ranges::for_each(rig.outputs, use_name);
  absl::StatusOr<Recording> named = ReadColumns(path, rig, options, warmup);
  return std::move(named.ok() ? named : log);
}

absl::Status WriteOutputs(const Arguments& arguments, const Signature& signature,
                          const Columns& outputs) {
  constexpr std::size_t kBlockRows = 8192;
  std::vector<std::string> names;
  for (const Signal& output : signature.outputs) names.push_back(output.name);
  ASSIGN_OR_RETURN(const auto table, OpenTableOutput(arguments, names));
  for (std::size_t row = 0; row < outputs[0].size(); row += kBlockRows) {
    std::vector<std::span<const double>> block;
    for (const std::span<const double> column : outputs) {
      block.push_back(column.subspan(row, std::min(kBlockRows, column.size() - row)));
    }
    RETURN_IF_ERROR(table->Write(block));
  }
  return table->Finish();
}

absl::Status Simulate(const Arguments& arguments) {
  const int warmup = std::min<std::int64_t>(arguments.Count("--warmup").value_or(0), INT_MAX);
  ASSIGN_OR_RETURN(const LogOptions options, LogOptionsFrom(arguments));
  ASSIGN_OR_RETURN(const Twin twin, LoadTwin(arguments, arguments.Text("TWIN")));
  ASSIGN_OR_RETURN(const Rig rig, ColumnsFor(arguments, twin.signature));
  ASSIGN_OR_RETURN(Recording log, ReadLog(arguments.Text("FILE"), rig, options, warmup));
  log.outputs.resize(twin.signature.outputs.size());
  ASSIGN_OR_RETURN(const Columns outputs, SimulateTwin(twin, log, warmup));
  return WriteOutputs(arguments, twin.signature, outputs);
}

}  // namespace

Command TwinSimulateCommand() {
  return {
      .name = "twin simulate",
      .summary = "Run a twin freely on a log's inputs, and print its outputs as CSV",
      .example = "flyball twin simulate tank.twin test.csv --warmup 50",
      .parameters = Join(
          {{{"TWIN", "A twin or a policy: a file, an id, a name or a tag", Takes::kPath, kRequired},
            {"FILE", "A log with a row for each period", Takes::kPath, kRequired},
            {"--warmup N",
             "Estimate the state from the outputs of the first N rows (default: 0, which "
             "starts at rest)",
             Takes::kCount},
            {"--rig RIG", "Take the columns' names from this rig file", Takes::kPath},
            kTableOutOption},
           LogParameters()}),
      .run = Simulate,
  };
}

}  // namespace flyball
