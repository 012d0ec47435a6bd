#include "gateway/links/port.h"

#include <fcntl.h>
#include <linux/major.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "gateway/links/serial_mode.h"

namespace flyball {
namespace {

// Returns −1 and sets errno on failure, to EBUSY if another program has the lock.
int OpenAndLock(const std::string& device) {
  constexpr int kFlags = O_NOCTTY | O_NONBLOCK | O_CLOEXEC;
  // The lock is first tried read-only, which its holder does not take for an intrusion. That
  // descriptor stays open meanwhile, since closing the last one may restart an Arduino.
  const int look = open(device.c_str(), O_RDONLY | kFlags);
  if (look < 0) return -1;
  const bool unlocked = flock(look, LOCK_EX | LOCK_NB) == 0 && flock(look, LOCK_UN) == 0;
  int port = unlocked ? open(device.c_str(), O_RDWR | kFlags) : -1;
  const int error = unlocked && port < 0 ? errno : EBUSY;
  if (port >= 0 && flock(port, LOCK_EX | LOCK_NB) != 0) close(std::exchange(port, -1));
  close(look);
  errno = error;
  return port;
}

// A pseudo-terminal that has closed never comes back, and its number goes to the next that anyone
// opens. So one that is newer than ours was is the rig only by a link that is as new.
bool IsAnotherTerminal(const std::string& device, absl::Time last_opened) {
  struct stat name = {}, port = {};
  if (lstat(device.c_str(), &name) != 0 || stat(device.c_str(), &port) != 0) return false;
  const absl::Time made = absl::TimeFromTimespec(port.st_ctim);
  return major(port.st_rdev) == UNIX98_PTY_SLAVE_MAJOR && made > last_opened &&
         !(S_ISLNK(name.st_mode) && absl::TimeFromTimespec(name.st_ctim) >= made);
}

template <typename Value>
void SetOption(int socket, int level, int name, Value value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

// Whether `descriptor` has one of poll's `events`, or has failed, by `deadline`.
bool AwaitDescriptor(int descriptor, short events, Instant deadline) noexcept {
  pollfd watched{descriptor, events, 0};
  int ready = 0;
  do {
    const Instant now = Now();
    const std::int64_t ns = std::chrono::nanoseconds(std::max(deadline, now) - now).count();
    const timespec timeout{ns / 1'000'000'000, ns % 1'000'000'000};
    ready = ppoll(&watched, 1, &timeout, nullptr);
  } while (ready < 0 && errno == EINTR);
  return ready > 0;
}

}  // namespace

absl::Status Port::Open(Instant deadline) {
  if (spec_.is_serial()) return OpenSerial();
  if (Dial(deadline)) return absl::OkStatus();
  addresses_.clear();  // The name may lead elsewhere next time.
  return absl::UnavailableError(
      absl::StrCat("Cannot connect to ", spec_.address(), ": ", failure_,
                   ". Check that the device is on, and `host` and `port` in the rig file."));
}

absl::Status Port::OpenSerial() {
  const std::string& device = spec_.serial.device;
  if (IsAnotherTerminal(device, last_opened_)) {
    return absl::UnavailableError(
        absl::StrCat("Cannot open ", device, ": ", failure_ = "it is now another pseudo-terminal",
                     ". Start the gateway again, or name a link that the simulator renews."));
  }
  Take(OpenAndLock(device));
  if (!is_open() && errno != EBUSY) {
    const int error = errno;
    return absl::UnavailableError(absl::StrCat(
        "Cannot open ", device, ": ", failure_ = std::strerror(error), ". ",
        error == EACCES ? "Join the group that owns it, usually dialout, and log in again."
                        : "Check the cable, and `device` against ls /dev/serial/by-id."));
  }
  if (!is_open()) {
    return absl::FailedPreconditionError(absl::StrCat(
        device, " is busy: another gateway or program has it open. Stop that one first."));
  }
  if (const char* problem = PrepareSerialPort(descriptor_, serial_)) {
    Close();
    return absl::UnavailableError(absl::StrCat("Cannot use ", device, ": ", problem, "."));
  }
  intruders_.Start(device);
  return absl::OkStatus();
}

void Port::TryOtherBaud() noexcept {
  std::swap(serial_.baud, serial_.other_baud);
  SetSerialMode(descriptor_, serial_);
}

bool Port::HasIntruder() noexcept {
  // A port whose mode cannot be set has hung up, which the next request reports.
  return is_open() && intruders_.Seen() && SetSerialMode(descriptor_, serial_) == nullptr;
}

bool Port::Resolve() noexcept {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(spec_.host.c_str(), absl::StrCat(spec_.port).c_str(), &hints, &found)) {
    failure_ = gai_strerror(error);
    return false;
  }
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    Address& address = addresses_.emplace_back(Address{.size = entry->ai_addrlen});
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
  }
  freeaddrinfo(found);
  return true;
}

bool Port::Dial(Instant deadline) noexcept {
  if (addresses_.empty() && !Resolve()) return false;
  for (std::size_t i = 0; i < addresses_.size(); ++i) {
    const Instant now = Now();
    if (DialOne(addresses_[i],
                now + (deadline - now) / std::ssize(std::span(addresses_).subspan(i)))) {
      std::swap(addresses_[0], addresses_[i]);
      addresses_.resize(1);
      return true;
    }
  }
  return false;
}

bool Port::DialOne(const Address& address, Instant deadline) noexcept {
  Take(socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  int error = 0;
  socklen_t size = sizeof error;
  if (!is_open() || (connect(descriptor_, reinterpret_cast<const sockaddr*>(&address.storage),
                             address.size) != 0 &&
                     errno != EINPROGRESS)) {
    error = errno;
  } else if (!AwaitDescriptor(descriptor_, POLLOUT, deadline)) {
    error = ETIMEDOUT;
  } else {
    getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &error, &size);
  }
  if (error != 0) {
    HangUp(error);
    return false;
  }
  SetOption(descriptor_, IPPROTO_TCP, TCP_NODELAY, 1);
  // If this process is killed, the kernel must not go on offering its last command for minutes.
  SetOption(descriptor_, IPPROTO_TCP, TCP_USER_TIMEOUT,
            static_cast<int>(1000 * spec_.timeout_s) + 500);
  return true;
}

void Port::Adopt(int descriptor) noexcept {
  Take(descriptor);
  if (serial_.other_baud != 0 && BaudOf(descriptor) == serial_.other_baud)
    std::swap(serial_.baud, serial_.other_baud);
}

void Port::Take(int descriptor) noexcept {
  const int error = errno;
  Close();
  descriptor_ = descriptor;
  if (is_open() && spec_.is_serial()) last_opened_ = absl::Now();
  errno = error;
}

void Port::Close() noexcept {
  if (!is_open()) return;
  // A command that is still unsent would arrive after the safe values of the next connection.
  if (int unsent = 0;
      !spec_.is_serial() && ioctl(descriptor_, TIOCOUTQ, &unsent) == 0 && unsent > 0) {
    SetOption(descriptor_, SOL_SOCKET, SO_LINGER, linger{1, 0});
  }
  close(descriptor_);
  descriptor_ = -1;
  begin_ = end_ = 0;
}

LinkError Port::HangUp(int error) noexcept {
  failure_ = error == 0 ? "the other end hung up" : strerrordesc_np(error);
  if (spec_.is_serial()) {  // The guardian's copy would keep both locks.
    ioctl(descriptor_, TIOCNXCL);
    flock(descriptor_, LOCK_UN);
  }
  Close();
  return LinkError::kDisconnected;
}

LinkError Port::Send(std::string_view bytes, Instant deadline) noexcept {
  if (!is_open()) return LinkError::kDisconnected;
  while (!bytes.empty()) {
    const ssize_t sent = spec_.is_serial()
                             ? write(descriptor_, bytes.data(), bytes.size())
                             : send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EAGAIN && errno != EINTR) {
      return HangUp(errno);
    } else if (!AwaitDescriptor(descriptor_, POLLOUT, deadline)) {
      return LinkError::kTimeout;
    }
  }
  return LinkError::kNone;
}

LinkError Port::Receive(Instant deadline) noexcept {
  if (!is_open()) return LinkError::kDisconnected;
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (end_ == buffer_.size()) {
    end_ = 0;
    return LinkError::kBadReply;
  }
  while (AwaitDescriptor(descriptor_, POLLIN, deadline)) {
    const ssize_t count = read(descriptor_, buffer_.data() + end_, buffer_.size() - end_);
    if (count > 0) {
      end_ += count;
      last_received_ = Now();
      return LinkError::kNone;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) return HangUp(count == 0 ? 0 : errno);
    if (Now() >= deadline) break;
  }
  return LinkError::kTimeout;
}

}  // namespace flyball
