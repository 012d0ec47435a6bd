/* Stands between a rig and any kernel, which thus sees only plain signals.
 *
 * Before the kernel's step, angles are unwrapped and a slow sensor's repeats become missing
 * readings. After it, spare inputs lean toward their ideal values, and a stepped input takes the
 * level that keeps its mean at the kernel's command (sigma-delta modulation). A table has no rows
 * if the rig has no signal of its kind. */
#ifndef FLYBALL_KERNELS_SIGNALS_H_
#define FLYBALL_KERNELS_SIGNALS_H_

#include "control/runtime/kernels/common.h"

/* These follow from a policy's signature, and are not stored with it. */
enum {
  FB_SIGNAL_SENSORS, /* A row for each output. */
  FB_SIGNAL_TRACKS,  /* For each track: its output, and the references that are shown of it. */
  FB_SIGNAL_STEPS,   /* A row for each input. */
  FB_SIGNAL_IDEALS,  /* A row for each input; see fb_sample. */
  FB_SIGNAL_LEAN,    /* Inputs by inputs: the move for each distance from the ideal values. */
  FB_SIGNAL_TABLES
};

enum {
  FB_SENSOR_TURN,   /* or 0 */
  FB_SENSOR_CENTRE, /* An angle starts within half a turn of this. */
  FB_SENSOR_EVERY,  /* Samples between readings. */
  FB_SENSOR_COLUMNS
};

enum { FB_STEP_HOLD, FB_STEP_MIN, FB_STEP_MAX, FB_STEP_COUNT, FB_STEP_LEVELS /* and on */ };

typedef struct {
  const fb_table* tables;
  int p, m; /* The rows of the sensors' and the steps' tables. */
  fb_real *measured, *reference, *raw, *age, *angle;
  /* Of each input: the kernel's last command, what was applied beyond that, the sum of what was not
   * applied, the level last applied, and the samples for which it must still be kept. */
  fb_real *wanted, *rounding, *owed, *level, *wait;
  fb_real* move;
} fb_signals;

static inline fb_signals fb_signals_bind(const fb_table* tables, fb_memory* memory) {
  fb_signals s;
  const fb_table* tracks = tables + FB_SIGNAL_TRACKS;
  const int p = s.p = tables[FB_SIGNAL_SENSORS].rows, m = s.m = tables[FB_SIGNAL_STEPS].rows;
  s.tables = tables;
  s.measured = fb_take(memory, p);
  s.reference = fb_take(memory, tracks->rows > 0 ? tracks->rows * (int)tracks->at[1] : 0);
  s.raw = fb_take(memory, p);
  s.age = fb_take(memory, p);
  s.angle = fb_take(memory, p);
  s.wanted = fb_take(memory, m);
  s.rounding = fb_take(memory, m);
  s.owed = fb_take(memory, m);
  s.level = fb_take(memory, m);
  s.wait = fb_take(memory, m);
  s.move = fb_take(memory, tables[FB_SIGNAL_LEAN].rows);
  return s;
}

/* The same angle, within half a turn of `near`. */
static inline fb_real fb_unwrap(fb_real angle, fb_real near, fb_real turn) {
  if (!(turn > 0)) return angle;
  const fb_real turns = fb_clamp((angle - near) / turn, (fb_real)-1e9, (fb_real)1e9);
  return angle - turn * (fb_real)(long)(turns + (fb_real)(turns < 0 ? -0.5 : 0.5));
}

static inline void fb_signals_read(const fb_signals* s, fb_sample* sample) {
  fb_readonly sensor = s->tables[FB_SIGNAL_SENSORS].at;
  for (int i = 0; i < s->p; ++i, sensor += FB_SENSOR_COLUMNS) {
    const fb_real raw = sample->measured[i];
    if (sample->first) s->angle[i] = sensor[FB_SENSOR_CENTRE];
    const int repeated =
        !sample->first && ++s->age[i] < sensor[FB_SENSOR_EVERY] && raw == s->raw[i];
    s->measured[i] = (fb_real)NAN;
    if (repeated || !isfinite(raw)) continue;
    s->measured[i] = s->angle[i] = fb_unwrap(raw, s->angle[i], sensor[FB_SENSOR_TURN]);
    s->raw[i] = raw;
    s->age[i] = 0;
  }
  if (s->p > 0) sample->measured = s->measured;
}

/* Each reference is reached by the shortest way from the one before, the first from the output. */
static inline void fb_signals_aim(const fb_signals* s, fb_sample* sample) {
  const fb_table* tracks = s->tables + FB_SIGNAL_TRACKS;
  for (int j = 0; j < tracks->rows; ++j) {
    const int output = (int)tracks->at[2 * j];
    const fb_real turn = s->tables[FB_SIGNAL_SENSORS].at[output * FB_SENSOR_COLUMNS];
    fb_real near = s->angle[output];
    for (int i = j; i < tracks->rows * (int)tracks->at[1]; i += tracks->rows) {
      near = s->reference[i] = fb_unwrap(sample->reference[i], near, turn);
    }
  }
  if (tracks->rows > 0) sample->reference = s->reference;
}

static inline fb_readonly fb_signals_step(const fb_signals* s, int input) {
  return s->tables[FB_SIGNAL_STEPS].at + input * s->tables[FB_SIGNAL_STEPS].cols;
}

static inline int fb_step_is_plain(fb_readonly step) {
  return step[FB_STEP_COUNT] == 0 && step[FB_STEP_HOLD] <= 1;
}

static inline fb_real fb_step_nearest(fb_readonly step, fb_real value) {
  fb_readonly level = step + FB_STEP_LEVELS;
  int i = 0;
  if (step[FB_STEP_COUNT] == 0) return fb_clamp(value, step[FB_STEP_MIN], step[FB_STEP_MAX]);
  while (i + 1 < step[FB_STEP_COUNT] && 2 * value > level[i] + level[i + 1]) ++i;
  return level[i];
}

/* A kernel carries on from its own last command, since rounding would swallow its small moves. */
static inline void fb_signals_recall(const fb_signals* s, fb_sample* sample) {
  for (int i = 0; i < s->m; ++i) {
    fb_readonly step = fb_signals_step(s, i);
    const fb_real applied = sample->applied[i], level = fb_step_nearest(step, applied);
    const fb_real most = step[FB_STEP_HOLD] * (step[FB_STEP_MAX] - step[FB_STEP_MIN]);
    if (sample->first || fb_step_is_plain(step)) s->wanted[i] = applied;
    if (!sample->first && level != s->level[i]) s->wait[i] = step[FB_STEP_HOLD];
    if (s->wait[i] > 0) --s->wait[i];
    s->level[i] = level;
    s->rounding[i] = applied - s->wanted[i];
    s->owed[i] = fb_clamp(s->owed[i] - s->rounding[i], -most, most);
  }
  if (s->m == 0) return;
  sample->applied = s->wanted;
  sample->rounding = s->rounding;
}

/* Rewrites the sample for the kernel. */
static inline void fb_signals_before(const fb_signals* s, fb_sample* sample) {
  fb_signals_read(s, sample);
  fb_signals_aim(s, sample);
  fb_signals_recall(s, sample);
  sample->ideals = s->tables + FB_SIGNAL_IDEALS;
}

/* The move leaves the tracked outputs alone only as a whole, so one input's limit stops them all.
 */
static inline void fb_signals_lean(const fb_signals* s, fb_real* command) {
  const int m = s->tables[FB_SIGNAL_LEAN].rows;
  fb_readonly ideal = s->tables[FB_SIGNAL_IDEALS].at, lean = s->tables[FB_SIGNAL_LEAN].at;
  fb_real share = 1;
  for (int i = 0; i < m; ++i) {
    fb_readonly own = ideal + i * FB_IDEAL_COLUMNS;
    fb_real move = 0;
    for (int j = 0; j < m; ++j) {
      move += lean[i * m + j] * (ideal[j * FB_IDEAL_COLUMNS + FB_IDEAL_VALUE] - command[j]);
    }
    const fb_real room = own[move < 0 ? FB_IDEAL_MIN : FB_IDEAL_MAX] - command[i];
    if (move != 0) share = fb_clamp(room / move, 0, share);
    s->move[i] = move;
  }
  for (int i = 0; i < m; ++i, ideal += FB_IDEAL_COLUMNS) {
    command[i] =
        fb_clamp(command[i] + share * s->move[i], ideal[FB_IDEAL_MIN], ideal[FB_IDEAL_MAX]);
  }
}

/* Rewrites the kernel's commands for the rig. */
static inline void fb_signals_after(const fb_signals* s, fb_real* command) {
  fb_signals_lean(s, command);
  for (int i = 0; i < s->m; ++i) {
    fb_readonly step = fb_signals_step(s, i);
    if (fb_step_is_plain(step) || !isfinite(command[i])) continue;
    s->wanted[i] = command[i];
    command[i] = s->wait[i] > 0
                     ? s->level[i]
                     : fb_step_nearest(step, command[i] + s->owed[i] / step[FB_STEP_HOLD]);
  }
}

#endif
