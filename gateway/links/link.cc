#include "gateway/links/link.h"

#include <algorithm>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "gateway/links/wired_link.h"

namespace flyball {

absl::StatusOr<std::unique_ptr<Link>> MakeLink(const RigFile& file) {
  if (!file.link) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "The rig file of %s has no [link] table, so it serves only for training from logs. Add "
        "one; `flyball rig init` shows how.",
        file.rig.name));
  }
  std::unique_ptr<Link> link = file.link->is_modbus()        ? MakeModbusLink(file)
                               : file.link->line.templated() ? MakeTemplateLink(file)
                                                             : MakeNativeLineLink(file);
  if (link->cycle_time_s() > file.rig.period_s) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "The link to %s needs at least %.3g s to read and write once, but the period is %g s. "
        "Nothing was sent. Raise `period_s` or `baud`, or shorten `pause_s`.",
        file.link->address(), link->cycle_time_s(), file.rig.period_s));
  }
  return link;
}

absl::Status WriteSafeValues(Link& link, const Rig& rig, Deadline deadline) {
  std::vector<double> safe, applied(rig.inputs.size());
  for (const Input& input : rig.inputs) safe.push_back(*input.safe);
  absl::Status failure;
  do {
    const LinkError error = link.Write(deadline, safe, applied);
    if (error == LinkError::kNone) {
      // Twice, since that acknowledgement may have been for a command that was still under way.
      if (link.Write(deadline, safe, applied) == LinkError::kNone || Now() >= deadline)
        return absl::OkStatus();
      failure = absl::UnavailableError(link.Explain());
      continue;
    }
    failure = absl::UnavailableError(link.Explain());
    if (error == LinkError::kDisconnected && Now() < deadline) {
      // Briefly: over TCP, a device that does not answer the handshake may still take a write.
      const absl::Status connected = link.Connect(std::min(deadline, After(0.25)));
      if (connected.ok()) continue;
      failure = connected;
    }
    std::this_thread::sleep_until(std::min(deadline, After(0.005)));
  } while (Now() < deadline);
  return failure;
}

}  // namespace flyball
