#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "control/rig/rig_file.h"

namespace flyball {

// Where the simulated device can be reached: a TCP port on loopback, or a pseudo-terminal under
// the name of the rig's serial port.
class Outlet {
 public:
  // Port 0 means any free one, and an empty device no name but the terminal's own.
  explicit Outlet(LinkSpec link) : link_(std::move(link)) {}
  Outlet(const Outlet&) = delete;
  ~Outlet() { Unplug(); }

  absl::Status Plug();
  void Unplug();

  // The listening socket or the terminal's master; −1 when unplugged.
  int descriptor() const { return descriptor_; }
  // With the port or device that Plug chose.
  const LinkSpec& link() const { return link_; }
  // The text of `file`, changed to point here.
  absl::StatusOr<std::string> Rewire(const RigFile& file) const;

 private:
  absl::Status Listen();
  absl::Status OpenTerminal();

  LinkSpec link_;
  int descriptor_ = -1;
  int terminal_ = -1;  // Kept open, so that the master sees no hang-up between gateways.
  bool linked_ = false;
};

}  // namespace flyball
