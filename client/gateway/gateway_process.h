#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/api/connection.h"
#include "client/cli/command.h"
#include "flyball/v1/gateways.pb.h"

namespace flyball {

struct GatewayOptions {
  // For a simulated rig in lockstep: ticks come this many times as fast, and none is ever skipped.
  double speed = 1;
};

// The gateway for a rig file, for as long as a command needs one: a child process, or the gateway
// that already serves that file on this machine. If this program dies, its run stops safely.
class GatewayProcess {
 public:
  struct RunState {
    bool gateway_alive = false;
    bool running = false;
    v1::RunEnd end;  // Of the latest run. If the gateway has died, INTERRUPTED, with a reason.
  };

  // Returns once the device has answered and `server` knows the rig.
  static absl::StatusOr<std::unique_ptr<GatewayProcess>> Start(const std::string& rig_path,
                                                               const Arguments& arguments,
                                                               const Connection& server,
                                                               const GatewayOptions& options = {});
  // Stops this command's run. A child that cannot yet deliver its samples stays behind to do so.
  ~GatewayProcess();

  const std::string& rig_name() const;

  // These need no server, and may be called from any thread. Stop returns once the device has the
  // safe values, or says that it has not.
  absl::Status Stop();
  RunState State();

 private:
  struct Parts;
  explicit GatewayProcess(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace flyball
