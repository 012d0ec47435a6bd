/* What both forms of neural H2 control know of their task: the inputs' limits, and the preview,
 * whose continuation stands for the generator in equation (3). */
#ifndef FLYBALL_KERNELS_NEURAL_H2_TASK_H_
#define FLYBALL_KERNELS_NEURAL_H2_TASK_H_

#include "control/runtime/kernels/preview.h"

#define FB_TASK_LAYOUT(TABLE)                                \
  /* In engineering units: min, max and the largest move. */ \
  TABLE(FB_TASK_LIMITS, "task_limits", m, 3)                 \
  /* The number of tracked outputs, and the preview. */      \
  TABLE(FB_TASK_SHAPE, "task_shape", 1, 2)
FB_INDICES(FB_TASK_LAYOUT, 0, FB_TASK_TABLES)

static inline fb_preview fb_task_bind(const fb_table* task, fb_memory* memory) {
  return fb_preview_bind((int)task[FB_TASK_SHAPE].at[0], (int)task[FB_TASK_SHAPE].at[1], memory);
}

static inline fb_real fb_task_span(const fb_table* task, int input) {
  fb_readonly limits = task[FB_TASK_LIMITS].at + 3 * input;
  return limits[1] - limits[0];
}

/* The nearest value to u that an input can take after `last`. */
static inline fb_real fb_task_limit(const fb_table* task, int input, fb_real u, fb_real last) {
  fb_readonly limits = task[FB_TASK_LIMITS].at + 3 * input;
  return fb_clamp(fb_clamp(u, last - limits[2], last + limits[2]), limits[0], limits[1]);
}

#endif
