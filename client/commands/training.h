// What `train`, `identify` and `jobs` share.
#pragma once

#include "client/api/connection.h"
#include "client/cli/command.h"
#include "flyball/v1/jobs.pb.h"

namespace flyball {

inline const Parameter kDetachJobOption = {"--detach", "Queue the work and return at once",
                                           Takes::kNothing};

// Waits for a job unless --detach, prints its result and writes --out. The remarks of `shown` are
// not repeated.
absl::Status FinishJob(const Arguments& arguments, const Connection& server, const v1::Job& queued,
                       const v1::Report& shown = {});

}  // namespace flyball
