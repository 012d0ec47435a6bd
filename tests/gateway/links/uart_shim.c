// Preloaded, it makes a pseudo-terminal pass for a UART that has no parity, only 8 data bits, and
// an RS-485 mode that its board has set up. The mode that it is given is written to standard error.
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/major.h>
#include <linux/serial.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

int fstat(int descriptor, struct stat* status) {
  const int result = fstatat(descriptor, "", status, AT_EMPTY_PATH);
  if (result == 0 && major(status->st_rdev) == UNIX98_PTY_SLAVE_MAJOR)
    status->st_rdev = makedev(TTY_MAJOR, 64);
  return result;
}

int ioctl(int descriptor, unsigned long request, ...) {
  va_list arguments;
  va_start(arguments, request);
  void* argument = va_arg(arguments, void*);
  va_end(arguments);
  struct serial_rs485* rs485 = argument;
  if (request == TIOCGRS485) {
    *rs485 = (struct serial_rs485){.flags = SER_RS485_RTS_AFTER_SEND | SER_RS485_TERMINATE_BUS,
                                   .delay_rts_before_send = 3,
                                   .delay_rts_after_send = 5};
  } else if (request == TIOCSRS485) {
    fprintf(stderr, "%u %u %u\n", rs485->flags, rs485->delay_rts_before_send,
            rs485->delay_rts_after_send);
  } else {
    return syscall(SYS_ioctl, descriptor, request, argument);
  }
  return 0;
}
