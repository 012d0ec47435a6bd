#pragma once

#include <array>
#include <string>
#include <string_view>

#include "gateway/links/port.h"

namespace flyball {

// A port with the manners that every protocol shares: pauses, timeouts, tracing, and a note of
// the latest error. Nothing here allocates, except to trace and to explain.
class Wire {
 public:
  explicit Wire(const LinkSpec& spec) : spec_(spec), port_(spec) {}

  Port& port() noexcept { return port_; }
  const Port& port() const noexcept { return port_; }
  const LinkSpec& spec() const noexcept { return spec_; }

  double WireTime(std::size_t bytes) const noexcept;
  // The silence that must come before each request.
  double Gap() const noexcept;
  // When to give up on an exchange of `bytes` that starts now.
  Instant ReplyDeadline(std::size_t bytes, Instant deadline) const noexcept;
  // How long to keep quiet after a timeout, in case the reply is on its way.
  double guard_s() const noexcept { return spec_.timeout_s / 2; }

  // Renews a TCP connection that has ended.
  LinkError EnsureOpen(Instant deadline) noexcept;
  // Waits for the gap after the last reply, then sends.
  LinkError Send(std::string_view frame, Instant deadline) noexcept;
  // Tells the tracer of a frame, or of bytes that make none.
  void Received(std::string_view frame) noexcept;

  // Notes `error` for Explain, with the bytes that caused it or the reason given, and returns it.
  LinkError Fail(LinkError error, std::string_view evidence = {}) noexcept;
  // What is being asked, for Explain.
  [[gnu::format(printf, 2, 3)]] void SetSubject(const char* format, ...) noexcept;
  std::string Explain() const;
  void Trace(FrameTracer tracer) { tracer_ = std::move(tracer); }

 private:
  std::string Printable(std::string_view bytes) const;

  const LinkSpec& spec_;
  Port port_;
  FrameTracer tracer_;
  Instant last_traffic_;
  std::array<char, 96> subject_{}, failed_subject_{}, evidence_{};
  std::size_t evidence_size_ = 0;
  LinkError error_ = LinkError::kNone;
};

}  // namespace flyball
