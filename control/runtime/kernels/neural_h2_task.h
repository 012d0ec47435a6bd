/* What both forms of neural H2 control know of their task: the inputs' limits, and the preview,
 * whose continuation stands for the generator in equation (3). */
#ifndef FLYBALL_KERNELS_NEURAL_H2_TASK_H_
#define FLYBALL_KERNELS_NEURAL_H2_TASK_H_

#include "control/runtime/kernels/preview.h"

enum {
  FB_TASK_LIMITS, /* a row per input, in engineering units: min, max and the largest move */
  FB_TASK_SHAPE,  /* 1 by 2: the number of tracked outputs, and the preview */
  FB_TASK_TABLES
};

typedef struct {
  const fb_table* tables;
  fb_preview preview;
} fb_task;

static inline int fb_task_size(const fb_table* tables) {
  return fb_preview_size((int)tables[FB_TASK_SHAPE].at[0]);
}

static inline fb_task fb_task_bind(const fb_table* tables, fb_real** memory) {
  fb_task t;
  t.tables = tables;
  t.preview =
      fb_preview_bind((int)tables[FB_TASK_SHAPE].at[0], (int)tables[FB_TASK_SHAPE].at[1], memory);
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

#endif
