/* One PID loop per tracked output, mixed onto the inputs, in engineering units per sample:
 *
 *   u = MIX (kp (b r - y) - kd slope) + I,   I+ = I + MIX ki (r - y) + unwind (applied - u)
 *
 * where `slope` is the filtered change of y, and r is read LEAD samples ahead, which offsets the
 * loop's lag on a known path. The last term stops wind-up at a limit. */
#ifndef FLYBALL_KERNELS_PID_H_
#define FLYBALL_KERNELS_PID_H_

#include "control/runtime/kernels/common.h"

enum {
  FB_PID_INPUTS, /* a row per input: min, max, unwind */
  FB_PID_LOOPS,  /* a row per tracked output, with the columns below */
  FB_PID_MIX,    /* inputs by loops */
  FB_PID_TABLES
};

enum {
  FB_PID_OUTPUT,
  FB_PID_KP,
  FB_PID_KI,
  FB_PID_KD,
  FB_PID_B,
  FB_PID_SMOOTHING,
  FB_PID_LEAD,
  FB_PID_COLUMNS
};

static inline int fb_pid_size(const fb_table* tables) {
  return 2 * tables[FB_PID_MIX].rows + 2 * tables[FB_PID_MIX].cols;
}

static inline void fb_pid_step(const fb_table* tables, fb_real* state, const fb_sample* sample,
                               fb_real* command) {
  const int m = tables[FB_PID_MIX].rows, loops = tables[FB_PID_MIX].cols;
  fb_real *integral = fb_take(&state, m), *wanted = fb_take(&state, m);
  fb_real *last = fb_take(&state, loops), *slope = fb_take(&state, loops);
  for (int i = 0; i < m; ++i) {
    const fb_real unwind = sample->first ? 1 : tables[FB_PID_INPUTS].at[3 * i + 2];
    integral[i] += unwind * (sample->applied[i] - wanted[i]);
    wanted[i] = 0;
  }
  for (int j = 0; j < loops; ++j) {
    const int at = j * FB_PID_COLUMNS;
    const fb_table* loop = tables + FB_PID_LOOPS;
    const fb_real y = sample->measured[(int)loop->at[at + FB_PID_OUTPUT]];
    const fb_real r = sample->reference[(int)loop->at[at + FB_PID_LEAD] * loops + j];
    const fb_real kp = loop->at[at + FB_PID_KP], b = loop->at[at + FB_PID_B];
    fb_real gathered = loop->at[at + FB_PID_KI] * (r - y);
    if (sample->first) { /* As if it had been at rest on y. */
      last[j] = y;
      gathered -= kp * (b - 1) * y;
    }
    slope[j] += (1 - loop->at[at + FB_PID_SMOOTHING]) * (y - last[j] - slope[j]);
    last[j] = y;
    for (int i = 0; i < m; ++i) {
      const fb_real mix = tables[FB_PID_MIX].at[i * loops + j];
      integral[i] += mix * gathered;
      wanted[i] += mix * (kp * (b * r - y) - loop->at[at + FB_PID_KD] * slope[j]);
    }
  }
  for (int i = 0; i < m; ++i) {
    wanted[i] += integral[i];
    command[i] =
        fb_clamp(wanted[i], tables[FB_PID_INPUTS].at[3 * i], tables[FB_PID_INPUTS].at[3 * i + 1]);
  }
}

#endif
