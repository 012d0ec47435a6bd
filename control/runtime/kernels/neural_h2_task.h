/* What both forms of neural H2 control know of their task: the inputs' limits, and the reference
 * with its continuation beyond the preview, which stands for the generator in equation (3).
 *
 * The continuation is a parabola through the last four known values. Its slope and bend are each
 * the smaller of two successive estimates, and zero if these disagree, so a step continues as a
 * constant. */
#ifndef FLYBALL_KERNELS_NEURAL_H2_TASK_H_
#define FLYBALL_KERNELS_NEURAL_H2_TASK_H_

#include "control/runtime/kernels/common.h"

enum {
  FB_TASK_LIMITS, /* a row per input, in engineering units: min, max and the largest move */
  FB_TASK_SHAPE,  /* 1 by 2: the number of tracked outputs, and the preview */
  FB_TASK_TABLES
};

typedef struct {
  const fb_table* tables;
  const fb_real* reference;
  int tracks, preview;
  fb_real* past; /* The references of the last three samples, oldest first. */
  fb_real *slope, *bend;
} fb_task;

static inline int fb_task_size(const fb_table* tables) {
  return 5 * (int)tables[FB_TASK_SHAPE].at[0];
}

static inline fb_task fb_task_bind(const fb_table* tables, fb_real** memory) {
  fb_task t;
  t.tables = tables;
  t.reference = 0;
  t.tracks = (int)tables[FB_TASK_SHAPE].at[0];
  t.preview = (int)tables[FB_TASK_SHAPE].at[1];
  t.past = fb_take(memory, 3 * t.tracks);
  t.slope = fb_take(memory, t.tracks);
  t.bend = fb_take(memory, t.tracks);
  return t;
}

static inline fb_real fb_task_span(const fb_task* t, int input) {
  const fb_real* limits = t->tables[FB_TASK_LIMITS].at + 3 * input;
  return limits[1] - limits[0];
}

/* The nearest value to u that an input can take after `last`. */
static inline fb_real fb_task_limit(const fb_task* t, int input, fb_real u, fb_real last) {
  const fb_real* limits = t->tables[FB_TASK_LIMITS].at + 3 * input;
  return fb_clamp(fb_clamp(u, last - limits[2], last + limits[2]), limits[0], limits[1]);
}

/* The reference k samples from now, for k from -3 on. */
static inline fb_real fb_task_reference(const fb_task* t, int k, int track) {
  if (k < 0) return t->past[(3 + k) * t->tracks + track];
  if (k <= t->preview) return t->reference[k * t->tracks + track];
  const fb_real beyond = (fb_real)(k - t->preview);
  return t->reference[t->preview * t->tracks + track] +
         beyond * (t->slope[track] + t->bend[track] * (beyond + 1) / 2);
}

static inline fb_real fb_task_rise(const fb_task* t, int k, int track) {
  return fb_task_reference(t, k + 1, track) - fb_task_reference(t, k, track);
}

/* The one that is nearer to zero, or zero if their signs differ. */
static inline fb_real fb_task_lesser(fb_real a, fb_real b) {
  return b < 0 ? fb_clamp(a, b, 0) : fb_clamp(a, 0, b);
}

static inline void fb_task_begin_sample(fb_task* t, const fb_sample* sample) {
  t->reference = sample->reference;
  for (int k = 0; k < 3 && sample->first; ++k) {
    fb_copy(t->past + k * t->tracks, t->reference, t->tracks);
  }
  for (int j = 0; j < t->tracks; ++j) {
    const fb_real last = fb_task_rise(t, t->preview - 1, j);
    const fb_real before = fb_task_rise(t, t->preview - 2, j);
    t->bend[j] = fb_task_lesser(last - before, before - fb_task_rise(t, t->preview - 3, j));
    t->slope[j] = fb_task_lesser(last, before + t->bend[j]);
  }
}

static inline void fb_task_end_sample(const fb_task* t) {
  fb_copy(t->past, t->past + t->tracks, 2 * t->tracks);
  fb_copy(t->past + 2 * t->tracks, t->reference, t->tracks);
}

#endif
