#include "gateway/device/device.h"

#include <poll.h>

#include <thread>

#include "control/rig/status.h"
#include "gateway/device/debts.h"
#include "gateway/device/guardian.h"
#include "gateway/device/probe.h"
#include "gateway/log.h"
#include "proto/convert.h"

namespace flyball {

double SafeWriteAllowance(const RigFile& file) {
  return 0.5 + 3 * file.link->timeout_s + std::min(file.rig.period_s, 1.0);
}

absl::Status WriteSafeValuesTwice(Link& link, const Rig& rig, double allowance_s) {
  RETURN_IF_ERROR(WriteSafeValues(link, rig, After(allowance_s)));
  std::this_thread::sleep_for(kStragglerTime);
  return WriteSafeValues(link, rig, After(allowance_s));
}

absl::StatusOr<std::unique_ptr<Device>> Device::Create(const RigFile& file,
                                                       const GatewayFolder& folder,
                                                       Guardian& guardian) {
  std::unique_ptr<Device> device(new Device(file, folder, guardian));
  ASSIGN_OR_RETURN(device->link_, MakeLink(file));
  // A full disk must not keep the safe values from being written.
  device->unsafe_ = !RecordRememberedDebt(folder, file).ok();
  return device;
}

absl::Status Device::Hold() {
  return file_.link->is_serial() ? absl::OkStatus()
                                 : claim_.Take(*file_.link, After(kClaimPatienceS));
}

void Device::ShareHold() {
  guardian_.Share(file_.link->is_serial() ? link_->descriptor() : claim_.descriptor());
}

// Follows every use of the link.
absl::Status Device::Note(absl::Status status) {
  ShareHold();
  error_ = absl::IsUnavailable(status) ? ValidUtf8(std::string(status.message())) : "";
  return status;
}

absl::Status Device::Open() {
  RETURN_IF_ERROR(Hold());
  Claim turn;  // Makes a lingering guardian let go of the port.
  if (file_.link->is_serial() && link_->descriptor() < 0)
    RETURN_IF_ERROR(turn.Take(*file_.link, After(kClaimPatienceS)));
  return link_->Connect(After(file_.link->connect_timeout_s));
}

absl::Status Device::Connect() {
  if (!link_) return absl::UnavailableError("The gateway is ending.");
  const absl::Status opened = Note(Open());
  // The debts of a device that is busy are its gateway's.
  if (!opened.ok() && !absl::IsUnavailable(opened)) return opened;
  if (!DebtsOf(file_).empty()) guardian_.Arm(in_debt_ = unsafe_ = true);
  RETURN_IF_ERROR(opened);
  if (unsafe_) RETURN_IF_ERROR(MakeSafe());
  Settle();
  return absl::OkStatus();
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

absl::Status Device::Owe() {
  in_debt_ = true;
  return RecordDebt(folder_, file_);
}

Link& Device::Arm() {
  guardian_.Arm(has_run_ = unsafe_ = true);
  return *link_;
}

absl::Status Device::MakeSafe() {
  // The guardian's copy of an unplugged port would keep it locked, and rename it when it is back.
  ShareHold();
  const absl::Status written = WriteSafeValues(*link_, file_.rig, After(SafeWriteAllowance(file_)));
  guardian_.Arm(unsafe_ = !written.ok());
  return Note(written);
}

void Device::Settle() {
  if (unsafe_ || !std::exchange(in_debt_, false)) return;
  for (const Debt& debt : ClearDebtsOf(file_)) {
    // A serial port, like many a PLC, takes one connection at a time.
    link_->Adopt(-1);
    ShareHold();
    if (const absl::Status paid = PayRemainder(debt, file_); !paid.ok()) {
      Log(absl::StrCat("The inputs of ", debt.file->rig.name, " are still owed their safe values. ",
                       paid.message()));
    }
    Note(Open()).IgnoreError();
  }
}

void Device::Tend() {
  if (!link_) return;
  pollfd port = {link_->descriptor(), 0};
  if (unsafe_) {
    // Until a run has reached the device, its name may not have led to an address to claim.
    if (has_run_ || Hold().ok()) MakeSafe().IgnoreError();
  } else if (poll(&port, 1, 0) > 0) {
    std::vector<double> outputs(file_.rig.outputs.size());
    link_->Read(After(file_.link->timeout_s), outputs);
    Note(absl::UnavailableError(link_->Explain())).IgnoreError();
  }
}

void Device::Close() {
  link_.reset();
  claim_ = Claim();
  guardian_.Share(-1);
}

}  // namespace flyball
