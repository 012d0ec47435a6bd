#include "gateway/device/device.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "control/rig/status.h"
#include "gateway/device/guardian.h"
#include "gateway/device/probe.h"
#include "proto/convert.h"
#include "proto/sha256.h"

namespace flyball {

absl::StatusOr<Descriptor> ClaimDevice(const LinkSpec& link, double patience_s) {
  if (link.is_serial()) return Descriptor();
  const Register& first = link.inputs.front().modbus;
  const std::string host = link.host == "localhost" ? "127.0.0.1" : link.host;
  const std::string place = absl::StrCat(host, ":", link.port, "/", first.unit, "/",
                                         static_cast<int>(first.table), "/", first.address);
  // An abstract socket's name is taken for the whole machine, and is freed when its process dies.
  sockaddr_un address = {.sun_family = AF_UNIX};
  ("flyball-device-" + Sha256().Add(place).Finish())
      .copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
  Descriptor claim(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const Instant end = After(patience_s);
  while (bind(claim.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0 &&
         errno == EADDRINUSE) {
    if (Now() >= end) {
      return absl::FailedPreconditionError(absl::StrCat(
          "The device at ", link.address(),
          " is busy: another gateway on this machine drives its inputs. End that one first."));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return claim;
}

double SafeWriteAllowance(const RigFile& file) {
  return 0.5 + 3 * file.link->timeout_s + std::min(file.rig.period_s, 1.0);
}

absl::StatusOr<std::unique_ptr<Device>> Device::Create(const RigFile& file, Guardian& guardian,
                                                       bool unsafe) {
  std::unique_ptr<Device> device(new Device(file, guardian, unsafe));
  ASSIGN_OR_RETURN(device->link_, MakeLink(file));
  ASSIGN_OR_RETURN(device->claim_, ClaimDevice(*file.link, kGuardianAttemptS + 1));
  device->ShareHold();
  guardian.Arm(unsafe);
  return device;
}

void Device::ShareHold() { guardian_.Share(claim_ ? claim_.get() : link_->descriptor()); }

// Follows every use of the link.
absl::Status Device::Note(absl::Status status) {
  ShareHold();
  error_ = absl::IsUnavailable(status) ? ValidUtf8(std::string(status.message())) : "";
  return status;
}

absl::Status Device::Connect() {
  if (!link_) return absl::UnavailableError("The gateway is ending.");
  RETURN_IF_ERROR(Note(link_->Connect(After(file_.link->connect_timeout_s))));
  return unsafe_ ? MakeSafe() : absl::OkStatus();
}

absl::StatusOr<v1::ProbeResult> Device::Probe(bool trace) {
  if (!link_) return absl::UnavailableError("The gateway is ending.");
  absl::StatusOr<v1::ProbeResult> result = flyball::Probe(file_, *link_, trace);
  RETURN_IF_ERROR(Note(result.status()));
  return result;
}

absl::Status Device::CheckReadyToRun(bool in_real_time) {
  RETURN_IF_ERROR(Connect());
  return Note(flyball::CheckReadyToRun(file_, *link_, in_real_time));
}

Link& Device::Arm() {
  guardian_.Arm(unsafe_ = true);
  return *link_;
}

absl::Status Device::MakeSafe() {
  // The guardian's copy of an unplugged port would keep it locked, and rename it when it is back.
  ShareHold();
  const absl::Status written = WriteSafeValues(*link_, file_.rig, After(SafeWriteAllowance(file_)));
  guardian_.Arm(unsafe_ = !written.ok());
  return Note(written);
}

void Device::Tend() {
  if (!link_) return;
  pollfd port = {link_->descriptor(), 0};
  if (unsafe_) {
    MakeSafe().IgnoreError();
  } else if (poll(&port, 1, 0) > 0) {
    std::vector<double> outputs(file_.rig.outputs.size());
    link_->Read(After(file_.link->timeout_s), outputs);
    Note(absl::UnavailableError(link_->Explain())).IgnoreError();
  }
}

void Device::Close() {
  link_.reset();
  claim_ = Descriptor();
  guardian_.Share(-1);
}

}  // namespace flyball
