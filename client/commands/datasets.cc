#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/api/operands.h"
#include "client/api/query.h"
#include "client/api/samples.h"
#include "client/api/upload.h"
#include "client/commands/log_parameters.h"
#include "client/views/item.h"
#include "flyball/v1/datasets.grpc.pb.h"

namespace flyball {
namespace {

absl::Status Import(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const LogOptions options, LogOptionsFrom(arguments));
  ASSIGN_OR_RETURN(const RigFile rig, LoadRig(arguments, arguments.Text("--rig")));
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  std::set<std::string> said;
  ASSIGN_OR_RETURN(const v1::Dataset dataset, UploadLog(server, arguments.Text("FILE"), rig,
                                                        options, LabelsFrom(arguments), said));
  const std::string& id = dataset.meta().id();
  const v1::Report report = InspectNew(server, id);
  PrintDataReport(report);
  if (arguments.json()) {
    PrintJson(ItemJson(dataset).With({{"report", report}}));
  } else {
    Print(absl::StrFormat("Stored %s: %d samples over %s.", id, dataset.samples(),
                          FormatSeconds(dataset.duration_s())));
  }
  SuggestNext(arguments,
              absl::StrCat(rig.rig.task.tracks.empty() ? "flyball identify " : "flyball train ", id,
                           " --rig ", ShellWord(arguments.Text("--rig"))));
  return absl::OkStatus();
}

absl::Status List(const Arguments& arguments) {
  return Listing(arguments, {"SAMPLES", "LENGTH", "FROM"})
      .Print(
          &v1::Datasets::Stub::List, [](const v1::DatasetPage& page) { return page.datasets(); },
          [](const v1::Dataset& dataset) -> std::vector<std::string> {
            return {absl::StrCat(dataset.samples()), FormatSeconds(dataset.duration_s()),
                    dataset.origin()};
          });
}

absl::Status Show(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  ASSIGN_OR_RETURN(const v1::Dataset dataset,
                   server.Call(&v1::Datasets::Stub::Get, ById(arguments.Text("DATASET"))));
  const v1::Report report = InspectNew(server, dataset.meta().id());
  if (arguments.json()) {
    PrintJson(ItemJson(dataset).With({{"report", report}}));
    return absl::OkStatus();
  }
  PrintTable(FactTable(dataset.meta(), {{"From", dataset.origin()},
                                        {"Samples", absl::StrCat(dataset.samples())},
                                        {"Length", FormatSeconds(dataset.duration_s())},
                                        {"SHA-256", dataset.sha256()}}));
  PrintSection(SignalTable(dataset.signature(), dataset.tracks()));
  PrintReport(report);
  return absl::OkStatus();
}

absl::Status Export(const Arguments& arguments) {
  return ExportSamples(arguments, arguments.Text("DATASET"));
}

absl::Status InspectSources(const Arguments& arguments) {
  RigFile rig;
  if (arguments.Has("--rig")) {
    ASSIGN_OR_RETURN(rig, LoadRig(arguments, arguments.Text("--rig")));
  }
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  ASSIGN_OR_RETURN(const v1::Report report, Inspect(server, arguments.All("ID"), rig.text));
  arguments.json() ? PrintJson(report) : PrintReport(report);
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> DatasetCommands() {
  const Parameter dataset = {"DATASET", "An id, a name, a tag or `latest`", Takes::kText,
                             kRequired};
  return {
      {.name = "import",
       .summary = "Store a log as a dataset",
       .details = "Each of the rig's signals is taken from the column that the rig file names for "
                  "it. A log with no time column is taken to be sampled at the rig's period.",
       .example = "flyball import step-test.csv --rig tank.toml --name first-steps",
       .parameters =
           Join({{{"FILE", "A log, as text or .mat; - is standard input", Takes::kPath, kRequired},
                  {"--rig RIG", "A rig file, or a known rig's name", Takes::kPath, kRequired}},
                 LabelParameters(),
                 LogParameters()}),
       .run = Import},
      {.name = "inspect",
       .summary = "Report on the gaps, noise and coverage of runs and datasets",
       .example = "flyball inspect run-1 dataset-2",
       .parameters = {{"ID...", "Runs and datasets, taken together", Takes::kText, kRequired},
                      {"--rig RIG", "Judge them for this rig file's task", Takes::kPath}},
       .run = InspectSources},
      {.name = "datasets list",
       .summary = "List imported logs",
       .example = "flyball datasets list --rig tank",
       .parameters = QueryParameters(),
       .run = List},
      {.name = "datasets show",
       .summary = "Describe a dataset, with its data report",
       .example = "flyball datasets show latest",
       .parameters = {dataset},
       .run = Show},
      {.name = "datasets export",
       .summary = "Print a dataset as CSV, or save it as CSV or .mat",
       .example = "flyball datasets export dataset-1 --out steps.mat",
       .parameters = Join({{dataset}, ExportParameters()}),
       .run = Export},
  };
}

}  // namespace flyball
