
#include "absl/strings/str_cat.h"
#include "client/api/data_report.h"
#include "client/api/operands.h"
#include "client/commands/commands.h"
#include "client/commands/shared/listing.h"
#include "client/commands/shared/sample_export.h"
#include "client/views/item.h"
#include "flyball/v1/datasets.grpc.pb.h"

namespace flyball {
namespace {

absl::Status List(const Arguments& arguments) {
  return Listing(arguments, {"SAMPLES", "LENGTH", "FROM"})
      .Print(
          &v1::Datasets::Stub::List,
          [](const v1::DatasetPage& page) -> const auto& { return page.datasets(); },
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
  if (arguments.json()) return EndWithJson(ItemJson(dataset).With({{"report", report}}));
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

}  // namespace

std::vector<Command> DatasetCommands() {
  const Parameter dataset = {"DATASET", kStoredHelp, Takes::kText, kRequired};
  return {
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
