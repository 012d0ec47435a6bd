// Storing what gateways deliver, exactly once.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "control/rig/rig_file.h"
#include "flyball/v1/gateways.pb.h"
#include "storage/store.h"

namespace flyball {

// Success means that all of the delivery is on disk, now or from before. A run that the store does
// not know, as after a restore, is added under `user`. Samples that do not fit their run are left
// out with an event that says so, since refusing them would jam the gateway's spool for good.
absl::Status Ingest(Store& store, const RigFile& rig_file, const std::string& user,
                    const v1::Delivery& delivery);

}  // namespace flyball
