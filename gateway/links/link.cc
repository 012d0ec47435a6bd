#include "gateway/links/link.h"

#include <algorithm>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "gateway/links/wired_link.h"

namespace flyball {

absl::StatusOr<std::unique_ptr<Link>> MakeLink(const RigFile& file) {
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

absl::Status WriteSafeValues(Link& link, const Rig& rig, Instant deadline) {
  std::vector<double> safe, applied(rig.inputs.size());
  for (const Input& input : rig.inputs) safe.push_back(*input.safe);
  const auto write = [&] { return link.Write(deadline, safe, applied) == LinkError::kNone; };
  do {
    if (link.needs_handshake()) {
      absl::Status connected = link.Connect(deadline);
      if (!connected.ok() && Now() >= deadline) return connected;
    }
    // Twice, since the first acknowledgement may be for a command that was still under way.
    if (write() && (write() || Now() >= deadline)) return absl::OkStatus();
    std::this_thread::sleep_until(std::min(deadline, After(0.01)));
  } while (Now() < deadline);
  return absl::UnavailableError(link.Explain());
}

}  // namespace flyball
