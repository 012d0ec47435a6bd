#include "client/report/report.h"

#include <filesystem>

#include "client/api/operands.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "client/commands/commands.h"

namespace flyball {
namespace {

absl::Status WriteReport(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
  std::vector<std::string> items = arguments.All("ITEM");
  const std::string stem = std::filesystem::path(items.front()).filename();
  for (std::string& item : items) {
    ASSIGN_OR_RETURN(item, PolicyId(server, item));
  }
  std::vector<std::string> files;
  if (arguments.Has("--svg")) {
    ASSIGN_OR_RETURN(files, WriteSvgPlots(server, items, arguments.Text("--svg")));
  }
  if (arguments.Has("--out") || !arguments.Has("--svg")) {
    files.push_back(arguments.Text("--out", stem + ".html"));
    RETURN_IF_ERROR(WriteHtmlReport(server, items, files.back()));
  }
  if (arguments.json()) {
    PrintJson(Json::Object({{"files", Json::ArrayOf(files)}}));
  } else {
    for (const std::string& file : files) Print("Wrote " + file);
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Command> ReportCommands() {
  return {
      {.name = "report",
       .summary = "Write a self-contained HTML report, or SVG plots for a paper",
       .details = "Several runs are overlaid and compared. A deployment's report includes the "
                  "training and validation of its policy.",
       .example = "flyball report run-3\nflyball report run-3 run-4 --svg figures",
       .parameters = {{"ITEM...", "A run, dataset, policy, twin or job", Takes::kText, kRequired},
                      {"--out FILE", "The page; ITEM.html by default", Takes::kOutput},
                      {"--svg FOLDER", "Write each plot there as a file", Takes::kPath}},
       .run = WriteReport}};
}

}  // namespace flyball
