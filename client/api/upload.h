#pragma once

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "client/api/connection.h"
#include "client/logs/log.h"
#include "control/rig/rig_file.h"
#include "flyball/v1/datasets.pb.h"

namespace flyball {

// Stores a log as a dataset, in bounded memory, and says how it was read, leaving out what has
// been `said` of other logs. A log with an error anywhere in it stores nothing.
absl::StatusOr<v1::Dataset> UploadLog(const Connection& server, const std::string& path,
                                      const RigFile& rig, const LogOptions& options,
                                      const v1::Labels& labels, std::set<std::string>& said);

// Reads a log to its end, only to find its errors.
absl::Status CheckLog(const std::string& path, const Rig& rig, const LogOptions& options);

}  // namespace flyball
