#pragma once

#include <sys/socket.h>

#include <array>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "gateway/links/intruder_watch.h"
#include "gateway/links/link.h"

namespace flyball {

// Bytes to and from a serial port or a TCP connection, by deadlines. Closes itself when the other
// end goes away.
class Port {
 public:
  explicit Port(const LinkSpec& spec) : spec_(spec), serial_(spec.serial) {}
  Port(const Port&) = delete;
  ~Port() { Close(); }

  absl::Status Open(Instant deadline);
  // Connects over TCP. Only the first call looks the host up, which allocates and may block.
  bool Dial(Instant deadline) noexcept;
  void Adopt(int descriptor) noexcept;
  void Close() noexcept;

  // With the baud rate that is in use.
  const SerialSpec& serial() const noexcept { return serial_; }
  void TryOtherBaud() noexcept;
  // Whether another program has opened the serial port. If so, its settings are put back.
  bool HasIntruder() noexcept;
  void ForgiveIntruders() noexcept { intruders_.Forgive(); }

  bool is_open() const noexcept { return descriptor_ >= 0; }
  int descriptor() const noexcept { return descriptor_; }
  const char* failure() const noexcept { return failure_; }  // Why it is not open.

  LinkError Send(std::string_view bytes, Instant deadline) noexcept;
  // Adds at least one byte to received(). A full buffer, which no valid frame causes, is emptied
  // first and gives kBadReply.
  LinkError Receive(Instant deadline) noexcept;
  std::string_view received() const noexcept { return {buffer_.data() + begin_, end_ - begin_}; }
  // The bytes stay readable until the next Receive.
  void Consume(std::size_t count) noexcept { begin_ += count; }
  Instant last_received() const noexcept { return last_received_; }

 private:
  struct Address {
    sockaddr_storage storage;
    socklen_t size;
  };

  absl::Status OpenSerial();
  void Take(int descriptor) noexcept;  // Keeps errno.
  // Closes because of an errno, or 0 for the end of the stream. Returns kDisconnected.
  LinkError HangUp(int error) noexcept;
  bool Resolve() noexcept;
  bool DialOne(const Address& address, Instant deadline) noexcept;

  const LinkSpec& spec_;
  SerialSpec serial_;
  IntruderWatch intruders_;
  std::vector<Address> addresses_;
  int descriptor_ = -1;
  absl::Time last_opened_ = absl::InfiniteFuture();
  const char* failure_ = "it is not connected";
  std::array<char, 8192> buffer_;
  std::size_t begin_ = 0, end_ = 0;
  Instant last_received_;
};

}  // namespace flyball
