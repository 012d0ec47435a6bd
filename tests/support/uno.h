// An Arduino Uno under simavr, for the C programs that put a rig around one.
#pragma once

#include <avr_adc.h>
#include <sim_avr.h>
#include <sim_elf.h>

enum { kHertz = 16000000, kMillivolts = 5000 };

// Addresses and bits from the ATmega328P's data sheet.
enum { kPortB = 0x25, kPortD = 0x2B };
typedef struct {
  int port, port_bit, timer_control, connected_bit, compare;
} PwmPin;
static const PwmPin kPin3 = {kPortD, 3, 0xB0, 5, 0xB4}, kPin9 = {kPortB, 1, 0x80, 7, 0x88};

static inline void Quiet(avr_t* avr, int level, const char* format, va_list arguments) {}

// NULL if the program cannot be read.
static inline avr_t* MakeUno(const char* elf_path) {
  static elf_firmware_t firmware;
  avr_global_logger_set(Quiet);
  if (elf_read_firmware(elf_path, &firmware) != 0) return NULL;
  avr_t* avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  avr->frequency = kHertz;
  avr->vcc = avr->avcc = avr->aref = kMillivolts;
  return avr;
}

static inline int Bit(const avr_t* avr, int address, int bit) {
  return avr->data[address] >> bit & 1;
}

// From 0 to 255. analogWrite disconnects the timer for either end.
static inline int Duty(const avr_t* avr, PwmPin pin) {
  if (Bit(avr, pin.timer_control, pin.connected_bit)) return avr->data[pin.compare];
  return 255 * Bit(avr, pin.port, pin.port_bit);
}

static inline void SetA0(avr_t* avr, unsigned millivolts) {
  avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0), millivolts);
}
