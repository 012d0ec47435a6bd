#include "client/views/table_output.h"

#include "client/cli/interrupts.h"
#include "client/cli/json.h"
#include "client/cli/terminal.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

class JsonTable final : public TableWriter {
 public:
  explicit JsonTable(const std::vector<std::string>& names) : rows_(names) {}

  absl::Status Write(std::span<const std::span<const double>> columns) override {
    for (std::size_t k = 0; k < columns[0].size(); ++k) {
      for (std::size_t i = 0; i < columns.size(); ++i) rows_.Set(i, columns[i][k]);
      rows_.PrintRow();
    }
    return FlushOutput();
  }

  absl::Status Finish() override {
    rows_.Finish();
    return FlushOutput();
  }

 private:
  JsonRows rows_;
};

// Ctrl-C leaves no part of the file behind. Its name is all that --json prints.
class FileTable final : public TableWriter {
 public:
  FileTable(std::unique_ptr<TableWriter> file, std::string path, bool json)
      : file_(std::move(file)), path_(std::move(path)), json_(json) {}

  absl::Status Write(std::span<const std::span<const double>> columns) override {
    if (!CatchInterrupts().stop_requested()) return file_->Write(columns);
    return absl::CancelledError("Interrupted, so " + path_ + " was not written.");
  }

  absl::Status Finish() override {
    RETURN_IF_ERROR(file_->Finish());
    json_ ? PrintJson(Json::Object({{"file", path_}})) : Note("Wrote " + path_ + ".");
    return absl::OkStatus();
  }

 private:
  std::unique_ptr<TableWriter> file_;
  std::string path_;
  bool json_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<TableWriter>> OpenTableOutput(
    const Arguments& arguments, const std::vector<std::string>& names) {
  const std::string path = arguments.Text("--out", "-");
  if (path == "-" && arguments.json()) return std::make_unique<JsonTable>(names);
  if (path == "-") return CreateTableWriter(path, names);
  CatchInterrupts();
  ASSIGN_OR_RETURN(auto file, CreateTableWriter(path, names));
  return std::make_unique<FileTable>(std::move(file), path, arguments.json());
}

}  // namespace flyball
