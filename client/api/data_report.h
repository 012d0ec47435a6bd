#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/api/connection.h"
#include "flyball/v1/common.pb.h"

namespace flyball {

// The data report. An empty `rig_file` means the first source's own.
absl::StatusOr<v1::Report> Inspect(const Connection& server,
                                   const std::vector<std::string>& sources,
                                   const std::string& rig_file = "");

// The data report of something just stored. If there can be none, its one warning says why.
v1::Report InspectNew(const Connection& server, const std::string& source);

}  // namespace flyball
