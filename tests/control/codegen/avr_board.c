/* An Arduino Uno under simavr that runs an exported sketch, one sample for each line of input.
 *
 *   avr_board SKETCH.elf ADDRESS_OF_POLICY_STEP
 *
 * A line gives the millivolts on A0. The answer is pin 3's duty, from 0 to 255; whether the LED is
 * on; the cycles at which policy_step began and ended; and the most stack used so far, in bytes. */
#include <avr_adc.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <stdio.h>
#include <stdlib.h>

enum { kHertz = 16000000, kPortB = 0x25, kPortD = 0x2B, kTccr2a = 0xB0, kOcr2b = 0xB4 };

static avr_t* avr;
static int deepest;

static int StackInUse(void) { return avr->ramend - (avr->data[R_SPL] | avr->data[R_SPH] << 8); }

static int LedIsOn(void) { return avr->data[kPortB] >> 5 & 1; }

static int Duty(void) {
  const int modulated = avr->data[kTccr2a] >> 5 & 1;
  return modulated ? avr->data[kOcr2b] : 255 * (avr->data[kPortD] >> 3 & 1);
}

static void Execute(void) {
  const int state = avr_run(avr);
  if (state == cpu_Crashed || state == cpu_Done || avr->cycle > 1000ull * kHertz) exit(1);
  /* The stack pointer is written a byte at a time, with interrupts off. */
  if (avr->sreg[S_I] && StackInUse() > deepest) deepest = StackInUse();
}

/* Runs until the function that has just been entered returns. */
static void Finish(void) {
  const uint8_t* top = avr->data + avr->ramend - StackInUse();
  const avr_flashaddr_t caller = 2 * (top[1] << 8 | top[2]);
  while (avr->pc != caller) Execute();
}

int main(int argc, char** argv) {
  elf_firmware_t firmware = {0};
  if (argc != 3 || elf_read_firmware(argv[1], &firmware) != 0) return 1;
  avr = avr_make_mcu_by_name("atmega328p");
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  avr->frequency = kHertz;
  avr->vcc = avr->avcc = avr->aref = 5000;
  const avr_flashaddr_t step = strtoul(argv[2], NULL, 16);

  for (unsigned millivolts; scanf("%u", &millivolts) == 1;) {
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0), millivolts);
    while (avr->pc != step && !LedIsOn()) Execute();
    const unsigned long long began = avr->cycle;
    if (!LedIsOn()) Finish();
    const unsigned long long ended = avr->cycle;
    while (avr->cycle < ended + kHertz / 4000) Execute();
    printf("sample %d %d %llu %llu %d\n", Duty(), LedIsOn(), began, ended, deepest);
    fflush(stdout);
  }
  return 0;
}
