/* One PID loop per tracked output, mixed onto the inputs, in engineering units per sample:
 *
 *   u = MIX (kp (b r - y) - kd slope) + I,   I+ = I + MIX ki (r - y) + unwind (applied - u)
 *
 * where `slope` is the filtered change of y, and r is read LEAD samples ahead, which offsets the
 * loop's lag on a known path. The last term stops wind-up at a limit. A loop whose reading is
 * missing holds its share of u, and integrates nothing. */
#ifndef FLYBALL_KERNELS_PID_H_
#define FLYBALL_KERNELS_PID_H_

#include "control/runtime/kernels/common.h"

#define FB_PID_LAYOUT(TABLE)                          \
  /* Min, max and unwind. */                          \
  TABLE(FB_PID_INPUTS, "pid_inputs", m, 3)            \
  TABLE(FB_PID_LOOPS, "pid_loops", t, FB_PID_COLUMNS) \
  TABLE(FB_PID_MIX, "pid_mix", m, t)
FB_INDICES(FB_PID_LAYOUT, 0, FB_PID_TABLES)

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

typedef struct {
  int m, loops;
  fb_real *integral, *wanted;
  /* Of each loop: its last reading, that reading's age (0 before the first), and its P and D terms.
   */
  fb_real *last, *age, *slope, *push;
} fb_pid;

static inline fb_pid fb_pid_bind(const fb_table* tables, fb_memory* memory) {
  fb_pid c;
  c.m = tables[FB_PID_MIX].rows;
  c.loops = tables[FB_PID_MIX].cols;
  c.integral = fb_take(memory, c.m);
  c.wanted = fb_take(memory, c.m);
  c.last = fb_take(memory, c.loops);
  c.age = fb_take(memory, c.loops);
  c.slope = fb_take(memory, c.loops);
  c.push = fb_take(memory, c.loops);
  return c;
}

/* Updates the push of loop j, whose row is `loop`, and returns what it adds to the integral. */
static inline fb_real fb_pid_follow(const fb_pid* c, int j, fb_readonly loop,
                                    const fb_sample* sample) {
  const fb_real y = sample->measured[(int)loop[FB_PID_OUTPUT]];
  const fb_real r = sample->reference[(int)loop[FB_PID_LEAD] * c->loops + j];
  if (!isfinite(y)) {
    if (c->age[j] > 0) ++c->age[j];
    return 0;
  }
  fb_real gathered = loop[FB_PID_KI] * (r - y);
  if (c->age[j] > 0) {
    c->slope[j] += (1 - loop[FB_PID_SMOOTHING]) * ((y - c->last[j]) / c->age[j] - c->slope[j]);
  } else { /* As if it had been at rest on y. */
    gathered -= loop[FB_PID_KP] * (loop[FB_PID_B] - 1) * y;
  }
  c->last[j] = y;
  c->age[j] = 1;
  c->push[j] = loop[FB_PID_KP] * (loop[FB_PID_B] * r - y) - loop[FB_PID_KD] * c->slope[j];
  return gathered;
}

static inline void fb_pid_step(const fb_table* tables, fb_memory* memory, const fb_sample* sample,
                               fb_real* command) {
  const fb_pid c = fb_pid_bind(tables, memory);
  fb_readonly inputs = tables[FB_PID_INPUTS].at, mix = tables[FB_PID_MIX].at;
  for (int i = 0; i < c.m; ++i) {
    c.integral[i] += (sample->first ? 1 : inputs[3 * i + 2]) * (sample->applied[i] - c.wanted[i]);
  }
  for (int j = 0; j < c.loops; ++j) {
    const fb_real gathered =
        fb_pid_follow(&c, j, tables[FB_PID_LOOPS].at + j * FB_PID_COLUMNS, sample);
    for (int i = 0; i < c.m; ++i) c.integral[i] += mix[i * c.loops + j] * gathered;
  }
  for (int i = 0; i < c.m; ++i) {
    c.wanted[i] = fb_dot(mix + i * c.loops, c.push, c.loops) + c.integral[i];
    command[i] = fb_clamp(c.wanted[i], inputs[3 * i], inputs[3 * i + 1]);
  }
}

#endif
