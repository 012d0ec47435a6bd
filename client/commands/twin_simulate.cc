#include <algorithm>
#include <climits>
#include <filesystem>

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

// The columns are as in the logs that the twin learned from, or else named after the signals, as in
// an exported run.
absl::StatusOr<Recording> ReadLog(const std::string& path, Rig rig, const LogOptions& options) {
  absl::StatusOr<Recording> log = ReadRecording(path, rig, options);
  if (std::error_code error; log.ok() || !std::filesystem::is_regular_file(path, error)) return log;
  const auto use_name = [](Signal& signal) { signal = {signal.name, signal.unit}; };
  std::ranges::for_each(rig.inputs, use_name);
  std::ranges::for_each(rig.outputs, use_name);
  absl::StatusOr<Recording> named = ReadRecording(path, rig, options);
  return std::move(named.ok() ? named : log);
}

// The twin takes one step to a row, whatever the log's time column says.
void WarnOfOtherPeriod(const std::vector<double>& time, double period_s) {
  if (time.size() < 2) return;
  const double step = (time.back() - time.front()) / static_cast<double>(time.size() - 1);
  if (std::abs(step / period_s - 1) < 0.05) return;
  Warn(
      absl::StrFormat("The log's rows are %s apart on average, but each is simulated as one "
                      "period of the twin, %s.",
                      FormatSeconds(step), FormatSeconds(period_s)));
}

absl::Status Simulate(const Arguments& arguments) {
  const int warmup = std::min<std::int64_t>(arguments.Count("--warmup").value_or(0), INT_MAX);
  ASSIGN_OR_RETURN(const LogOptions options, LogOptionsFrom(arguments));
  ASSIGN_OR_RETURN(const Twin twin, LoadTwin(arguments, arguments.Text("TWIN")));
  ASSIGN_OR_RETURN(Rig rig, ColumnsFor(arguments, twin.signature));
  if (warmup == 0) rig.outputs.clear();
  ASSIGN_OR_RETURN(Recording log, ReadLog(arguments.Text("FILE"), rig, options));
  WarnOfOtherPeriod(log.time, rig.period_s);
  log.outputs.resize(twin.signature.outputs.size());
  ASSIGN_OR_RETURN(const auto outputs, SimulateTwin(twin, log, warmup));

  std::vector<std::string> names;
  for (const Signal& output : twin.signature.outputs) names.push_back(output.name);
  ASSIGN_OR_RETURN(const auto table, OpenTableOutput(arguments, names));
  RETURN_IF_ERROR(
      table->Write(std::vector<std::span<const double>>(outputs.begin(), outputs.end())));
  return table->Finish();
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
