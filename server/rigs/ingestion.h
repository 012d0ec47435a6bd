// Storing what gateways deliver, exactly once.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "control/rig/rig_file.h"
#include "flyball/v1/gateways.pb.h"
#include "storage/store.h"

namespace flyball {

// Gives the reason why this server does not take the run, or nothing if it does. A run of its own
// that the store lacks, as after a restore, is added under `user` with the rig file that it had.
absl::StatusOr<std::string> ConsiderOffer(Store& store, const std::string& rig,
                                          const std::string& user,
                                          const v1::Delivery::Offer& offer);

// Success means that all of the delivery is on disk, now or from before. A run that the store does
// not know, and that was never offered, is added with `rig_file`. Samples that do not fit their run
// are left out with an event that says so, since refusing them would jam the gateway's spool for
// good.
absl::Status Ingest(Store& store, const RigFile& rig_file, const std::string& user,
                    const v1::Delivery& delivery);

}  // namespace flyball
