/* Times an exported policy. Standard input holds the lines of `policy step`, as doubles. Prints the
 * mean seconds of a step. */
#include <stdio.h>
#include <time.h>

#include "policy.h"

enum { kMostLines = 10000, kWidth = POLICY_OUTPUTS + POLICY_INPUTS + POLICY_REFERENCES };

int main(void) {
  static double lines[kMostLines][kWidth];
  static policy_state state;
  double command[POLICY_INPUTS];
  const size_t count = fread(lines, sizeof lines[0], kMostLines, stdin);
  const clock_t start = clock();
  size_t steps = 0;
  for (; clock() - start < CLOCKS_PER_SEC / 10; steps += count) {
    policy_reset(&state);
    for (size_t k = 0; k < count; ++k) {
      const double* applied = lines[k] + POLICY_OUTPUTS;
      policy_step(&state, lines[k], applied, applied + POLICY_INPUTS, command);
    }
  }
  printf("%g\n", (double)(clock() - start) / CLOCKS_PER_SEC / (double)steps);
  return 0;
}
