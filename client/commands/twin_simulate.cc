#include <algorithm>
#include <climits>
#include <cmath>
#include <filesystem>
#include <memory>
#include <span>

#include "absl/strings/str_format.h"
#include "client/api/operands.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"
#include "client/commands/shared/options.h"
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
  return Rig{signature.rig_name, signature.period_s, signature.inputs, signature.outputs};
}

// The twin takes one step to a row, whatever the log's time column says.
void WarnOfOtherPeriod(double step_s, double period_s) {
  if (std::abs(step_s / period_s - 1) < 0.05) return;
  Warn(
      absl::StrFormat("The log's rows are %s apart on average, but each is simulated as one "
                      "period of the twin, %s.",
                      FormatSeconds(step_s), FormatSeconds(period_s)));
}

// The columns are as in the logs that the twin learned from, or else named after the signals, as in
// an exported run.
absl::StatusOr<std::unique_ptr<RecordingReader>> OpenLog(const std::string& path, Rig rig,
                                                         const LogOptions& options) {
  auto log = RecordingReader::Open(path, rig, options);
  if (std::error_code error; log.ok() || !std::filesystem::is_regular_file(path, error)) return log;
  const auto use_name = [](Signal& signal) { signal = {signal.name, signal.unit}; };
  std::ranges::for_each(rig.inputs, use_name);
  std::ranges::for_each(rig.outputs, use_name);
  auto named = RecordingReader::Open(path, rig, options);
  return std::move(named.ok() ? named : log);
}

// Gives a block that holds only the disturbances an empty column for each other output.
Recording WithAllOutputs(const Signature& signature, Recording block) {
  for (int i = 0; i < signature.outputs.size(); ++i) {
    if (!signature.outputs[i].disturbance) block.outputs.emplace(block.outputs.begin() + i);
  }
  return block;
}

absl::Status RunOnLog(const Arguments& arguments, const Twin& twin, int warmup,
                      RecordingReader& log) {
  std::vector<std::string> names;
  for (const Signal& output : twin.signature.outputs) names.push_back(output.name);
  const std::unique_ptr<TwinSimulator> simulator = TwinSimulator::Create(twin, warmup);
  std::unique_ptr<TableWriter>
      table;  // Not before there are rows, so that a bad log prints nothing.
  std::size_t rows = 0;
  double first_s = 0, last_s = 0;
  for (bool more = true; more;) {
    Recording block;
    ASSIGN_OR_RETURN(more, log.Read(block));
    if (more && !block.time.empty()) {
      if (rows == 0) first_s = block.time.front();
      last_s = block.time.back();
      rows += block.time.size();
    }
    if (more && warmup == 0) block = WithAllOutputs(twin.signature, std::move(block));
    ASSIGN_OR_RETURN(const auto outputs, more ? simulator->Add(block) : simulator->Finish());
    if (outputs[0].empty()) continue;
    if (!table) {
      ASSIGN_OR_RETURN(table, OpenTableOutput(arguments, names));
    }
    RETURN_IF_ERROR(
        table->Write(std::vector<std::span<const double>>(outputs.begin(), outputs.end())));
  }
  for (const std::string& note : log.Notes()) Note(note);
  if (rows > 1)
    WarnOfOtherPeriod((last_s - first_s) / static_cast<double>(rows - 1), twin.signature.period_s);
  return table->Finish();
}

absl::Status Simulate(const Arguments& arguments) {
  const int warmup = std::min<std::int64_t>(arguments.Count("--warmup").value_or(0), INT_MAX);
  ASSIGN_OR_RETURN(const LogOptions options, LogOptionsFrom(arguments));
  ASSIGN_OR_RETURN(const Twin twin, LoadTwin(arguments, arguments.Text("TWIN")));
  ASSIGN_OR_RETURN(Rig rig, ColumnsFor(arguments, twin.signature));
  if (warmup == 0) std::erase_if(rig.outputs, [](const Output& one) { return !one.disturbance; });
  ASSIGN_OR_RETURN(const auto log, OpenLog(arguments.Text("FILE"), rig, options));
  return RunOnLog(arguments, twin, warmup, *log);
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
