#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "control/rig/rig_file.h"
#include "server/jobs/job_records.h"

namespace flyball {

// A request for jobs that has been checked, with every name resolved.
struct JobPlan {
  RigFile rig_file;
  std::vector<v1::JobSpec> specs;  // One for each point of the sweep, without the rig file.
  std::vector<ItemKey> parents;    // The sources and the previous policy.
  std::string hashes;              // Of the sources' samples, joined.
};

absl::StatusOr<JobPlan> PlanJobs(Database& db, const v1::CreateJobRequest& request,
                                 const JobLimits& limits);

}  // namespace flyball
