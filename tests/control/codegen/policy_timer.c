/* An Arduino Uno under simavr that runs an exported sketch, one sample for each line of input.
 *
 *   policy_timer SKETCH.elf ADDRESS_OF_POLICY_STEP
 *
 * A line gives the millivolts on A0. The answer is pin 3's duty, from 0 to 255; whether the LED is
 * on; the cycles at which policy_step began and ended; and the most stack used so far, in bytes. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/uno.h"

static avr_t* avr;
static int deepest;

static int StackInUse(void) { return avr->ramend - (avr->data[R_SPL] | avr->data[R_SPH] << 8); }

static int LedIsOn(void) { return Bit(avr, kPortB, 5); }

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
  avr = argc == 3 ? MakeUno(argv[1]) : NULL;
  if (avr == NULL) return 1;
  const avr_flashaddr_t step = strtoul(argv[2], NULL, 16);

  for (unsigned millivolts; scanf("%u", &millivolts) == 1;) {
    SetA0(avr, millivolts);
    while (avr->pc != step && !LedIsOn()) Execute();
    const unsigned long long began = avr->cycle;
    if (!LedIsOn()) Finish();
    const unsigned long long ended = avr->cycle;
    while (avr->cycle < ended + kHertz / 4000) Execute();
    printf("sample %d %d %llu %llu %d\n", Duty(avr, kPin3), LedIsOn(), began, ended, deepest);
    fflush(stdout);
  }
  return 0;
}
