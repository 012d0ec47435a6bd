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
  return spec_.is_serial() ? bytes * spec_.serial.byte_time_s() : 0;
}

double Wire::Gap() const noexcept {
  if (spec_.protocol != Protocol::kModbusRtu) return spec_.pause_s;
  // The Modbus serial line guide: 3.5 characters, and 1.75 ms above 19200 baud.
  return std::max({spec_.pause_s, 3.5 * spec_.serial.byte_time_s(), 1.75e-3});
}

Instant Wire::ReplyDeadline(std::size_t bytes, Instant deadline) const noexcept {
  return std::min(deadline, After(spec_.timeout_s + WireTime(bytes)));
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
  const LinkError error = port_.Send(frame, ReplyDeadline(frame.size(), deadline));
  last_traffic_ = Now();
  return error == LinkError::kNone ? error : Fail(error);
}

void Wire::Received(std::string_view frame) noexcept {
  if (spec_.protocol == Protocol::kModbusTcp) last_traffic_ = Now();  // libmodbus read it.
  if (tracer_ && !frame.empty()) tracer_(false, Printable(frame));
}

LinkError Wire::Fail(LinkError error, std::string_view evidence) noexcept {
  evidence_size_ = evidence.copy(evidence_.data(), evidence_.size());
  failed_subject_ = subject_;
  return error_ = error;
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
  const std::string device = spec_.address(), evidence(evidence_.data(), evidence_size_);
  const std::string subject = absl::CHexEscape(failed_subject_.data());
  const char* settings = spec_.protocol == Protocol::kModbusRtu ? "`baud`, `parity`, `unit`"
                         : spec_.is_serial()                    ? "`device`, `baud`"
                                                                : "`protocol`, `unit`";
  switch (error_) {
    case LinkError::kNone:
      return "";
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
    case LinkError::kRefused:
      return absl::StrCat(device, " refused ", subject, ": ", absl::CHexEscape(evidence),
                          ". Check the rig file against the device's manual.");
    case LinkError::kDisconnected:
      return absl::StrCat("The link to ", device, " is down: ", port_.failure(),
                          ". Check the cable and the device.");
  }
  return "";
}

}  // namespace flyball
