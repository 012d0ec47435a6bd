#include "client/api/upload.h"

#include <filesystem>

#include "client/cli/terminal.h"
#include "client/logs/recording_reader.h"
#include "flyball/v1/datasets.grpc.pb.h"
#include "proto/convert.h"

namespace flyball {
namespace {

void Fill(const std::vector<std::vector<double>>& signals,
          google::protobuf::RepeatedPtrField<v1::Column>& columns) {
  for (const std::vector<double>& values : signals) {
    columns.Add()->mutable_values()->Assign(values.begin(), values.end());
  }
}

// A write fails only once the server has ended the call, whose status then says why.
absl::Status SendBlocks(RecordingReader& reader, const std::string& path,
                        grpc::ClientWriter<v1::UploadDatasetRequest>& writer) {
  ProgressLine progress;
  v1::UploadDatasetRequest request;
  for (Recording block;; request.Clear()) {
    ASSIGN_OR_RETURN(const bool more, reader.Read(block));
    if (!more) break;
    if (reader.Progress() < 1) progress.Show("Reading " + path, reader.Progress());
    v1::Samples& samples = *request.mutable_samples();
    samples.mutable_time()->Assign(block.time.begin(), block.time.end());
    Fill(block.outputs, *samples.mutable_outputs());
    Fill(block.inputs, *samples.mutable_applied());
    if (!writer.Write(request)) return absl::OkStatus();
  }
  request.set_finish(true);
  writer.WriteLast(request, {});
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::Dataset> UploadLog(const Connection& server, const std::string& path,
                                      const RigFile& rig, const LogOptions& options,
                                      const v1::Labels& labels, std::set<std::string>& said) {
  ASSIGN_OR_RETURN(const auto reader, RecordingReader::Open(path, rig.rig, options));
  v1::UploadDatasetRequest first;
  first.mutable_header()->set_rig_file(rig.text);
  first.mutable_header()->set_origin(ValidUtf8(std::filesystem::path(path).filename().string()));
  *first.mutable_header()->mutable_labels() = labels;

  grpc::ClientContext context;
  v1::Dataset dataset;
  v1::Datasets::Stub stub(server.channel());
  const auto writer = stub.Upload(&context, &dataset);
  absl::Status status =
      writer->Write(first) ? SendBlocks(*reader, path, *writer) : absl::OkStatus();
  if (!status.ok()) context.TryCancel();
  status.Update(server.Explain(writer->Finish()));
  RETURN_IF_ERROR(status);
  for (const std::string& note : reader->Notes()) {
    if (said.insert(note).second) Note(note);
  }
  return dataset;
}

absl::Status CheckLog(const std::string& path, const Rig& rig, const LogOptions& options) {
  ASSIGN_OR_RETURN(const auto reader, RecordingReader::Open(path, rig, options));
  Recording block;
  for (bool more = true; more;) {
    ASSIGN_OR_RETURN(more, reader->Read(block));
  }
  return absl::OkStatus();
}

}  // namespace flyball
