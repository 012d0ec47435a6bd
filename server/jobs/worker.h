// Each job runs in a process of its own, which is this program again. So its limits and its
// cancellation do not depend on its goodwill, and its crash harms nothing.
#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "absl/functional/function_ref.h"
#include "control/learning/context.h"
#include "server/jobs/job_records.h"

namespace flyball {

// flyball-server kWorkerCommand DATABASE JOB
inline constexpr char kWorkerCommand[] = "worker";

// The worker's side. It only reads the database, and writes its results to standard output.
int WorkerMain(const std::string& database, const std::string& job);

// The server's side. A failure is a result too. Nothing, if a stop was requested.
std::optional<JobResult> RunWorker(const std::string& database, const v1::Job& job,
                                   const std::stop_token& stop,
                                   absl::FunctionRef<void(const Progress&)> progress);

}  // namespace flyball
