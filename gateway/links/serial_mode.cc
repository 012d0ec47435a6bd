#include "gateway/links/serial_mode.h"

#include <asm/termbits.h>  // Not <termios.h>, which cannot set rates such as 250000.
#include <linux/major.h>
#include <linux/serial.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace flyball {
namespace {

tcflag_t BaudCode(int baud) {
  constexpr std::pair<int, tcflag_t> kCodes[] = {
      {1200, B1200},   {2400, B2400},   {4800, B4800},     {9600, B9600},    {19200, B19200},
      {38400, B38400}, {57600, B57600}, {115200, B115200}, {230400, B230400}};
  const auto* found = std::ranges::find(kCodes, baud, &std::pair<int, tcflag_t>::first);
  return found == std::end(kCodes) ? BOTHER : found->second;
}

// The polarity of RTS, its delays and the termination belong to the board, and its driver has them.
bool EnableRs485(int descriptor) {
  serial_rs485 rs485{};
  if (ioctl(descriptor, TIOCGRS485, &rs485) != 0) return false;
  rs485.flags |= SER_RS485_ENABLED;
  if ((rs485.flags & SER_RS485_RTS_AFTER_SEND) == 0) rs485.flags |= SER_RS485_RTS_ON_SEND;
  return ioctl(descriptor, TIOCSRS485, &rs485) == 0;
}

bool IsPseudoTerminal(int descriptor) noexcept {
  struct stat port = {};
  return fstat(descriptor, &port) == 0 && major(port.st_rdev) == UNIX98_PTY_SLAVE_MAJOR;
}

}  // namespace

const char* SetSerialMode(int descriptor, const SerialSpec& serial) noexcept {
  termios2 mode{};
  if (ioctl(descriptor, TCGETS2, &mode) != 0) return "it is not a serial port";
  const tcflag_t framing =
      (serial.data_bits == 7 ? CS7 : CS8) | (serial.stop_bits == 2 ? CSTOPB : 0) |
      (serial.parity != 'N' ? PARENB : 0) | (serial.parity == 'O' ? PARODD : 0);
  // Raw, and without HUPCL, so that the next open does not restart an Arduino again.
  mode.c_iflag = serial.parity == 'N' ? 0 : INPCK;
  mode.c_oflag = mode.c_lflag = 0;
  mode.c_cflag = CLOCAL | CREAD | BaudCode(serial.baud) | framing;
  mode.c_ispeed = mode.c_ospeed = serial.baud;
  mode.c_cc[VMIN] = 1;  // Silence then reads as EAGAIN, and only a hang-up as 0 bytes.
  mode.c_cc[VTIME] = 0;
  // A driver that lacks a setting puts another in its place, and reports success.
  if (ioctl(descriptor, TCSETS2, &mode) != 0 || ioctl(descriptor, TCGETS2, &mode) != 0 ||
      std::abs(static_cast<double>(mode.c_ospeed) / serial.baud - 1) > 0.03) {
    return "it does not support this `baud`";
  }
  const tcflag_t lost = IsPseudoTerminal(descriptor) ? 0 : mode.c_cflag ^ framing;  // It has none.
  if (lost & (PARENB | PARODD)) return "it does not support this `parity`";
  if (lost & CSIZE) return "it does not support this number of `data_bits`";
  if (lost & CSTOPB) return "it does not support this number of `stop_bits`";
  return nullptr;
}

const char* PrepareSerialPort(int descriptor, const SerialSpec& serial) noexcept {
  if (const char* problem = SetSerialMode(descriptor, serial)) return problem;
  if (serial.rs485 && !EnableRs485(descriptor)) {
    return "its driver has no RS-485 mode; most USB adapters need none, so remove `rs485`";
  }
  // FTDI adapters otherwise hold bytes back for 16 ms.
  if (serial_struct driver{}; ioctl(descriptor, TIOCGSERIAL, &driver) == 0) {
    driver.flags |= ASYNC_LOW_LATENCY;
    ioctl(descriptor, TIOCSSERIAL, &driver);
  }
  // Only root can open it from here until its last descriptor closes. A pseudo-terminal would stay
  // so after a crash, and keep out the process that brings the safe values.
  if (!IsPseudoTerminal(descriptor)) ioctl(descriptor, TIOCEXCL);
  ioctl(descriptor, TCFLSH, TCIOFLUSH);
  return nullptr;
}

int BaudOf(int descriptor) noexcept {
  termios2 mode{};
  return ioctl(descriptor, TCGETS2, &mode) == 0 ? static_cast<int>(mode.c_ospeed) : 0;
}

}  // namespace flyball
