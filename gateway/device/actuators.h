// Which actuators a rig file drives, however it spells their device, and who may drive them.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "absl/status/status.h"
#include "base/file.h"
#include "control/rig/rig_file.h"
#include "gateway/instant.h"

namespace flyball {

// The places within the device that the inputs are written to, such as each register of a value.
std::set<std::string> WrittenPlaces(const LinkSpec& link);
bool SharePlaces(const LinkSpec& a, const LinkSpec& b);

// Whether two gateways cannot have these at once: they share an actuator, or a serial port. It may
// wait for a name server, as Claim::Take may.
bool Conflict(const LinkSpec& a, const LinkSpec& b);

// The file with only the inputs that `keep` accepts, each of which it is shown as a link of its
// own. A device that takes lines of text cannot be written in part, so its inputs are shown
// together.
RigFile WithInputs(const RigFile& file, const std::function<bool(const LinkSpec&)>& keep);

// Keeps every other process on this machine from claiming the same actuators, or the same serial
// port, until all copies of its descriptor are closed.
class Claim {
 public:
  // Adds all of the link's actuators, or none. FailedPrecondition if one is still another's at
  // `deadline`. Doing it again covers the addresses that the host's name has gained since.
  absl::Status Take(const LinkSpec& link, Instant deadline);
  // −1 until something is claimed.
  int descriptor() const { return holder_.get(); }

 private:
  // Each name is bound to a socket. The sockets wait, as messages that nobody reads, in the
  // holder's queue, so that one descriptor stands for them all.
  std::set<std::string> names_;
  Descriptor holder_;
  Descriptor feed_;
};

}  // namespace flyball
