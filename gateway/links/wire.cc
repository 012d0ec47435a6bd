#include "gateway/links/wire.h"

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

Instant Wire::ReplyDeadline(std::size_t bytes, Instant deadline) const noexcept {
  return std::min(deadline, After(timeout_s_ + WireTime(bytes)));
}

LinkError Wire::Send(std::string_view frame, Instant deadline) noexcept {
  if (!port_.is_open() && (spec_.is_serial() || !port_.Dial(ReplyDeadline(0, deadline))))
    return Fail(LinkError::kDisconnected);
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
  if (frame.empty()) return;
  if (port_.last_received() > sent_) last_traffic_ = port_.last_received();
  if (tracer_) tracer_(false, Printable(frame));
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
  if (!framing_.binary) return absl::CHexEscape({bytes.data(), bytes.size()});
  std::string text;
  for (const unsigned char byte : bytes)
    absl::StrAppendFormat(&text, "%s%02X", text.empty() ? "" : " ", byte);
  return text;
}

std::string Wire::Explain() const {
  const std::string device = spec_.address(),
                    evidence(failure_.evidence.data(), failure_.evidence_size);
  const std::string subject = absl::CHexEscape(failure_.subject.data());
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
          spec_.timeout_s, framing_.settings);
    case LinkError::kBadReply:
      return absl::StrCat(
          device, " answered ", subject, " with \"", Printable(evidence),
          "\", which is not what the rig file describes. Check that it is the right device, and ",
          framing_.settings, ".");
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
