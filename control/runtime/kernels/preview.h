/* The references that a policy is shown, and their continuation beyond the last of them.
 *
 * The continuation is a parabola through the far ends of the last four previews. Its slope and bend
 * are each the lesser of two successive estimates, so a step continues as a constant. */
#ifndef FLYBALL_KERNELS_PREVIEW_H_
#define FLYBALL_KERNELS_PREVIEW_H_

#include "control/runtime/kernels/common.h"

enum { FB_PREVIEW_HISTORY = 4 };

typedef struct {
  fb_readonly shown; /* For now and each of the next `length` samples, a value per track. */
  int tracks, length;
  fb_real *history, *slope, *bend;
} fb_preview;

static inline fb_preview fb_preview_bind(int tracks, int length, fb_memory* memory) {
  fb_preview p;
  p.shown = 0;
  p.tracks = tracks;
  p.length = length;
  p.history = fb_take(memory, FB_PREVIEW_HISTORY * tracks);
  p.slope = fb_take(memory, tracks);
  p.bend = fb_take(memory, tracks);
  return p;
}

/* The one that is nearer to zero, or zero if their signs differ. */
static inline fb_real fb_preview_lesser(fb_real a, fb_real b) {
  return b < 0 ? fb_clamp(a, b, 0) : fb_clamp(a, 0, b);
}

/* Takes in this sample's references, which must stay in place until the next. */
static inline void fb_preview_show(fb_preview* p, fb_readonly references, int first) {
  p->shown = references;
  for (int j = 0; j < p->tracks; ++j) {
    const fb_real latest = references[p->length * p->tracks + j];
    fb_real* end = p->history + j * FB_PREVIEW_HISTORY;
    if (first) fb_fill(end, FB_PREVIEW_HISTORY, latest);
    fb_copy(end, end + 1, FB_PREVIEW_HISTORY - 1);
    end[3] = latest;
    const fb_real rise = end[3] - end[2], before = end[2] - end[1];
    p->bend[j] = fb_preview_lesser(rise - before, before - (end[1] - end[0]));
    p->slope[j] = fb_preview_lesser(rise, before + p->bend[j]);
  }
}

/* The reference k samples from now. */
static inline fb_real fb_preview_at(const fb_preview* p, int k, int track) {
  if (k <= p->length) return p->shown[k * p->tracks + track];
  const fb_real beyond = (fb_real)(k - p->length);
  return p->shown[p->length * p->tracks + track] +
         beyond * (p->slope[track] + p->bend[track] * (beyond + 1) / 2);
}

#endif
