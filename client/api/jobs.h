#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "client/api/connection.h"
#include "flyball/v1/jobs.pb.h"

namespace flyball {

// Shows a job's progress until it has ended, across restarts of the server. Ctrl-C leaves it
// running.
absl::StatusOr<v1::Job> AwaitJob(const Connection& server, const std::string& id);

// OK if the job was accepted; otherwise its error, or its refusal as FailedPrecondition.
absl::Status JobResult(const v1::Job& job);

}  // namespace flyball
