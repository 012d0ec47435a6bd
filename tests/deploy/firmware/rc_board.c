// An Arduino Uno under simavr, with the resistor and capacitor of deploy/rigs/arduino.toml.
//
// Usage: rc_board FIRMWARE.elf. Prints the path of its serial port, then answers each line on
// standard input with pin 9's duty, from 0 to 255. Ends with standard input.
#include <avr_uart.h>
#include <fcntl.h>
#include <pty.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/uno.h"

static const double kSliceS = 1e-3, kTimeConstantS = 0.47;

static int master, uart_full;

static void OnByte(avr_irq_t* irq, uint32_t value, void* unused) {
  const char byte = value;
  if (write(master, &byte, 1) < 0) perror("rc_board");
}

static void OnFlow(avr_irq_t* irq, uint32_t value, void* full) { uart_full = full != NULL; }
static void NeverSleep(avr_t* avr, avr_cycle_count_t cycles) {}

static double Seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static avr_irq_t* Uart(avr_t* avr, int irq) {
  return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), irq);
}

static avr_t* MakeBoard(const char* path) {
  avr_t* avr = MakeUno(path);
  if (avr == NULL) return NULL;
  avr->sleep = NeverSleep;
  uint32_t no_flags = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &no_flags);
  avr_irq_register_notify(Uart(avr, UART_IRQ_OUTPUT), OnByte, NULL);
  avr_irq_register_notify(Uart(avr, UART_IRQ_OUT_XON), OnFlow, NULL);
  avr_irq_register_notify(Uart(avr, UART_IRQ_OUT_XOFF), OnFlow, &uart_full);
  return avr;
}

int main(int count, char** words) {
  avr_t* avr = count == 2 ? MakeBoard(words[1]) : NULL;
  struct termios raw = {0};
  cfmakeraw(&raw);
  int terminal;
  if (avr == NULL || openpty(&master, &terminal, NULL, &raw, NULL) != 0) return 1;
  fcntl(master, F_SETFL, O_NONBLOCK);
  fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
  setlinebuf(stdout);
  puts(ttyname(terminal));

  const double start = Seconds();
  double millivolts = 0;
  for (double time = kSliceS;; time += kSliceS) {
    while (avr->cycle < time * kHertz) {
      if (avr_run(avr) >= cpu_Done) return 1;
    }
    millivolts += (kMillivolts * Duty(avr, kPin9) / 255.0 - millivolts) * kSliceS / kTimeConstantS;
    SetA0(avr, millivolts);
    unsigned char byte;
    while (!uart_full && read(master, &byte, 1) == 1)
      avr_raise_irq(Uart(avr, UART_IRQ_INPUT), byte);
    const ssize_t asked = read(STDIN_FILENO, &byte, 1);
    if (asked == 0) return 0;
    if (asked > 0) printf("%d\n", Duty(avr, kPin9));
    const double ahead = start + time - Seconds();
    if (ahead > 0) usleep(1e6 * ahead);
  }
}
