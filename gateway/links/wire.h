#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "gateway/links/port.h"

namespace flyball {

// Whether a request that ended so has had no answer from the device itself.
inline bool IsUnanswered(LinkError error) noexcept {
  return error > LinkError::kNoValue && error != LinkError::kRefused;
}

// What a wire must know of its protocol. The defaults are for lines of text on a serial port.
struct Framing {
  double gap_s = 0;  // The least silence between frames.
  bool binary = false;
  const char* settings = "`device`, `baud`";  // To check if the device is not understood.
};

// A port with the manners that every protocol shares: pauses, timeouts, tracing, and a note of
// the latest error. Nothing here allocates, except to trace and to explain.
class Wire {
 public:
  struct Failure {
    LinkError error = LinkError::kNone;
    std::array<char, 96> subject{}, evidence{};
    std::size_t evidence_size = 0;
    const char* advice = nullptr;
  };

  Wire(const LinkSpec& spec, Framing framing)
      : spec_(spec), framing_(framing), port_(spec), timeout_s_(spec.timeout_s) {}

  Port& port() noexcept { return port_; }
  const Port& port() const noexcept { return port_; }
  const LinkSpec& spec() const noexcept { return spec_; }

  double WireTime(std::size_t bytes) const noexcept;
  // The silence that must come before each request.
  double Gap() const noexcept { return std::max(spec_.pause_s, framing_.gap_s); }
  // When to give up on an exchange of `bytes` that starts now.
  Instant ReplyDeadline(std::size_t bytes, Instant deadline) const noexcept;
  // How long to keep quiet after a timeout, in case the reply is on its way.
  double guard_s() const noexcept { return timeout_s_ / 2; }
  void set_timeout_s(double seconds) noexcept { timeout_s_ = seconds; }

  // Renews a TCP connection that has ended, waits for the gap after the last reply, and sends.
  LinkError Send(std::string_view frame, Instant deadline) noexcept;
  // Tells the tracer of a frame, or of bytes that make none.
  void Received(std::string_view frame) noexcept;

  // Notes `error` for Explain, with the bytes that caused it or the reason given, and returns it.
  // `advice`, a literal, replaces the usual.
  LinkError Fail(LinkError error, std::string_view evidence = {},
                 const char* advice = nullptr) noexcept;
  const Failure& failure() const noexcept { return failure_; }
  // Makes an earlier failure the one to explain.
  void Recall(const Failure& failure) noexcept { failure_ = failure; }
  // What is being asked, for Explain.
  [[gnu::format(printf, 2, 3)]] void SetSubject(const char* format, ...) noexcept;
  std::string Explain() const;
  void Trace(FrameTracer tracer) { tracer_ = std::move(tracer); }

 private:
  std::string Printable(std::string_view bytes) const;

  const LinkSpec& spec_;
  const Framing framing_;
  Port port_;
  double timeout_s_;
  FrameTracer tracer_;
  Instant sent_, last_traffic_;
  std::array<char, 96> subject_{};
  Failure failure_;
};

}  // namespace flyball
