#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "control/rig/rig_file.h"
#include "flyball/v1/experiment.pb.h"
#include "gateway/links/link.h"
#include "proto/file.h"

namespace flyball {

class Guardian;

// Keeps every other gateway on this machine off a networked device's first input, for as long as
// the descriptor is open. Serial ports have a lock of their own.
absl::StatusOr<Descriptor> ClaimDevice(const LinkSpec& link, double patience_s);

// After a write that got no answer, the safe values are sent a second time, this much later: on
// another connection they may have overtaken it.
inline constexpr std::chrono::milliseconds kStragglerTime(250);

// The seconds that one attempt to write the safe values may take.
double SafeWriteAllowance(const RigFile& file);

// The link between runs: it knows whether the device has the safe values, and keeps the guardian
// informed. For one thread at a time.
class Device {
 public:
  static absl::StatusOr<std::unique_ptr<Device>> Create(const RigFile& file, Guardian& guardian,
                                                        bool unsafe);

  // Connects if need be. Safe values that are owed are written first.
  absl::Status Connect();
  absl::StatusOr<v1::ProbeResult> Probe(bool trace);
  absl::Status CheckReadyToRun(bool in_real_time);

  // A run uses the link from Arm to MakeSafe.
  Link& Arm();
  absl::Status MakeSafe();

  // Between runs: writes safe values that are owed, and lets go of a port that was unplugged.
  void Tend();
  // For good.
  void Close();

  Guardian& guardian() const { return guardian_; }
  bool unsafe() const { return unsafe_; }
  // Why the device could not be reached the last time, if it could not.
  const std::string& error() const { return error_; }

 private:
  Device(const RigFile& file, Guardian& guardian, bool unsafe)
      : file_(file), guardian_(guardian), unsafe_(unsafe) {}
  void ShareHold();
  absl::Status Note(absl::Status status);

  const RigFile& file_;
  Guardian& guardian_;
  std::unique_ptr<Link> link_;
  Descriptor claim_;
  bool unsafe_;
  std::string error_;
};

}  // namespace flyball
