// Starting and changing runs. The gateway has the last word on both.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "flyball/v1/runs.pb.h"
#include "server/access/gate.h"
#include "server/rigs/fleet.h"
#include "storage/store.h"

namespace flyball {

// Whoever asks for a start or a change. A command may have to wait for others, for the network and
// for the device, and must not move the rig after its sender has given up.
class Requester {
 public:
  virtual ~Requester() = default;

  // An error if it is known to have given up. Does not wait.
  virtual absl::Status CheckPresent() = 0;
  // An error unless it wants the command at this moment.
  virtual absl::Status Confirm() = 0;
  // Gives it the run with this id. An error if it does not take it.
  virtual absl::Status Receive(const std::string& id) = 0;
};

// Both write to the audit log. A new run that the requester does not take is stopped.
absl::Status StartRun(Store& store, Fleet& fleet, const Caller& caller,
                      const v1::StartRunRequest& request, Requester& requester);
absl::Status AdjustRun(Store& store, Fleet& fleet, const Caller& caller,
                       const v1::AdjustRunRequest& request, Requester& requester);

}  // namespace flyball
