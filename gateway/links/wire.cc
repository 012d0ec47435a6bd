#include "gateway/links/wire.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace flyball {

double Wire::WireTime(std::size_t bytes) const noexcept {
  return spec_.is_serial() ? bytes * port_.serial().byte_time_s() : 0;
}

double Wire::Gap() const noexcept {
  // A transparent converter passes a request on at once, so its bus needs the silence from us.
  if (!spec_.is_modbus() || spec_.protocol == Protocol::kModbusTcp) return spec_.pause_s;
  // The Modbus serial line guide: 3.5 characters, and 1.75 ms above 19200 baud.
  return std::max({spec_.pause_s, 3.5 * spec_.serial.byte_time_s(), 1.75e-3});
}

Instant Wire::ReplyDeadline(std::size_t bytes, Instant deadline) const noexcept {
  return std::min(deadline, After(timeout_s_ + WireTime(bytes)));
}

LinkError Wire::EnsureOpen(Instant deadline) noexcept {
  const bool open =
      port_.is_open() || (!spec_.is_serial() && port_.Dial(ReplyDeadline(0, deadline)));
  return open ? LinkError::kNone : Fail(LinkError::kDisconnected);
}

LinkError Wire::Send(std::string_view frame, Instant deadline) noexcept {
  const Instant start = After(Gap(), std::max(last_traffic_, port_.last_received()));
  if (start > Now()) {
    std::this_thread::sleep_until(std::min(start, deadline));
    if (start > deadline) return Fail(LinkError::kTimeout);
  }
  if (tracer_) tracer_(true, Printable(frame));
  sent_ = Now();
  const LinkError error = port_.Send(frame, ReplyDeadline(frame.size(), deadline));
  last_traffic_ = After(Gap() > 0 ? WireTime(frame.size()) : 0);  // Unless a reply comes sooner.
  return error == LinkError::kNone ? error : Fail(error);
}

void Wire::Received(std::string_view frame) noexcept {
  // Over Modbus TCP, libmodbus has read it and the port has not.
  if (spec_.protocol == Protocol::kModbusTcp) {
    last_traffic_ = Now();
  } else if (!frame.empty() && port_.last_received() > sent_) {
    last_traffic_ = port_.last_received();
  }
  if (tracer_ && !frame.empty()) tracer_(false, Printable(frame));
}

LinkError Wire::Fail(LinkError error, std::string_view evidence, const char* advice) noexcept {
  failure_ = {.error = error, .subject = subject_, .advice = advice};
  failure_.evidence_size = evidence.copy(failure_.evidence.data(), failure_.evidence.size());
  return error;
}

void Wire::SetSubject(const char* format, ...) noexcept {
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(subject_.data(), subject_.size(), format, arguments);
  va_end(arguments);
}

std::string Wire::Printable(std::string_view bytes) const {
  if (!spec_.is_modbus()) return absl::CHexEscape({bytes.data(), bytes.size()});
  std::string text;
  for (const unsigned char byte : bytes)
    absl::StrAppendFormat(&text, "%s%02X", text.empty() ? "" : " ", byte);
  return text;
}

std::string Wire::Explain() const {
  const std::string device = spec_.address(),
                    evidence(failure_.evidence.data(), failure_.evidence_size);
  const std::string subject = absl::CHexEscape(failure_.subject.data());
  const char* settings = spec_.protocol == Protocol::kModbusRtu ? "`baud`, `parity`, `unit`"
                         : spec_.is_serial()                    ? "`device`, `baud`"
                                                                : "`protocol`, `unit`";
  switch (failure_.error) {
    case LinkError::kNone:
      return "";
    case LinkError::kLagging:
      return absl::StrCat(evidence, " reads back ", subject, " to ", device,
                          ". It may still be on its way.");
    case LinkError::kIgnored:
      return absl::StrCat(
          evidence, " reads back ", subject, " to ", device,
          ", and comes no closer. Check that the device is not in manual or local mode, and that "
          "the actuator can move. "
          "If the value that is read back is at fault, set the input's `readback`.");
    case LinkError::kIntruded:
      return absl::StrCat(
          "Another program has opened ", device,
          ", where it can move the inputs and take the replies. Close that program.");
    case LinkError::kNoValue:
      return absl::StrCat(device, " has no valid reading for ", evidence, ". Check the sensor.");
    case LinkError::kTimeout:
      return absl::StrFormat(
          "%s did not answer %s within %g s. Check the cable, %s and `timeout_s`.", device, subject,
          spec_.timeout_s, settings);
    case LinkError::kBadReply:
      return absl::StrCat(
          device, " answered ", subject, " with \"", Printable(evidence),
          "\", which is not what the rig file describes. Check that it is the right device, and ",
          settings, ".");
    case LinkError::kUnavailable:
      return absl::StrCat(device, " could not serve ", subject, ": ", evidence, ". ",
                          failure_.advice);
    case LinkError::kRefused:
      return absl::StrCat(
          device, " refused ", subject, ": ", absl::CHexEscape(evidence), ". ",
          failure_.advice ? failure_.advice : "Check the rig file against the device's manual.");
    case LinkError::kDisconnected:
      return absl::StrCat("The link to ", device, " is down: ", port_.failure(),
                          ". Check the cable and the device.");
  }
  return "";
}

}  // namespace flyball
