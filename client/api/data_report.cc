#include "client/api/data_report.h"

#include "absl/strings/str_cat.h"
#include "flyball/v1/history.grpc.pb.h"

namespace flyball {

absl::StatusOr<v1::Report> Inspect(const Connection& server,
                                   const std::vector<std::string>& sources,
                                   const std::string& rig_file) {
  v1::InspectRequest request;
  request.mutable_sources()->Assign(sources.begin(), sources.end());
  request.set_rig_file(rig_file);
  return server.Call(&v1::History::Stub::Inspect, request);
}

v1::Report InspectNew(const Connection& server, const std::string& source) {
  absl::StatusOr<v1::Report> report = Inspect(server, {source});
  if (report.ok()) return *std::move(report);
  v1::Report excuse;
  excuse.add_warnings(absl::StrCat("There is no data report. ", report.status().message()));
  return excuse;
}

}  // namespace flyball
