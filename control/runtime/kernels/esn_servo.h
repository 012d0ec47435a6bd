/* The echo state network actor for the ordinary task. Its outputs are the inputs' moves, and
 *
 *   Z = [f(x, u + d) - x; y - r; slope of r; curvature of r; x; u + d; r - b]
 *
 * Every term of the actor has one of the first four parts as a factor. They vanish at rest on the
 * reference, so no readout can cause an offset. */
#ifndef FLYBALL_KERNELS_ESN_SERVO_H_
#define FLYBALL_KERNELS_ESN_SERVO_H_

#include "control/runtime/kernels/esn.h"
#include "control/runtime/kernels/observer.h"
#include "control/runtime/kernels/preview.h"

#define FB_SERVO_LAYOUT(TABLE)                                                               \
  /* Min and max. */                                                                         \
  TABLE(FB_SERVO_INPUTS, "servo_inputs", m, 2)                                               \
  /* The output's index, and the largest error. */                                           \
  TABLE(FB_SERVO_TRACKS, "servo_tracks", t, 2)                                               \
  /* A reference's level, slope and curvature, from its preview and its trend at the end. */ \
  TABLE(FB_SERVO_FIT, "servo_fit", 3, preview + 3)
FB_INDICES(FB_SERVO_LAYOUT, FB_OBSERVER_TABLES, FB_SERVO_NETWORK)

typedef struct {
  fb_observer observer;
  fb_esn net;
  fb_preview preview;
  fb_real *y, *coming;
} fb_servo;

static inline fb_servo fb_servo_bind(const fb_table* tables, fb_memory* memory) {
  fb_servo s;
  s.observer = fb_observer_bind(tables, memory);
  s.net = fb_esn_bind(tables + FB_SERVO_NETWORK, memory);
  s.preview = fb_preview_bind(tables[FB_SERVO_TRACKS].rows, tables[FB_SERVO_FIT].cols - 3, memory);
  s.y = fb_take(memory, s.observer.p);
  s.coming = fb_take(memory, tables[FB_SERVO_FIT].cols);
  return s;
}

static inline void fb_esn_servo_step(const fb_table* tables, fb_memory* memory,
                                     const fb_sample* sample, fb_real* command) {
  fb_servo s = fb_servo_bind(tables, memory);
  const fb_observer* o = &s.observer;
  const int tracks = s.preview.tracks;
  fb_real* error = s.net.Z + o->n;
  fb_real* x = error + 3 * tracks;
  fb_real* target = x + o->n + o->m;

  fb_observer_step(o, sample);
  fb_preview_show(&s.preview, sample->reference, sample->first);
  fb_observer_advance(o, o->ahead, o->ahead + o->n, s.net.Z, 0);
  fb_add_scaled(s.net.Z, -1, o->ahead, o->n);
  fb_add_scaled(s.net.Z, 1, o->kick, o->n);
  fb_copy(x, o->ahead, o->n);
  for (int i = 0; i < o->m; ++i) {
    x[o->n + i] = fb_denormalise(tables + FB_TWIN_U_SCALE, i, o->ahead[o->n + i] + o->load[i]);
  }
  fb_twin_sense(tables, x, s.y, 0);
  for (int j = 0; j < tracks; ++j) {
    const int output = (int)tables[FB_SERVO_TRACKS].at[2 * j];
    const fb_real limit = tables[FB_SERVO_TRACKS].at[2 * j + 1];
    const fb_table* scale = tables + FB_TWIN_Y_SCALE;
    fb_real shape[3];
    for (int k = 0; k <= s.preview.length; ++k) s.coming[k] = fb_preview_at(&s.preview, k, j);
    s.coming[s.preview.length + 1] = s.preview.slope[j];
    s.coming[s.preview.length + 2] = s.preview.bend[j];
    fb_apply(tables + FB_SERVO_FIT, s.coming, shape);
    error[j] = fb_denormalise(scale, output, s.y[output] + o->bias[output]) - shape[0];
    error[tracks + j] = shape[1];
    error[2 * tracks + j] = shape[2];
    target[j] = fb_denormalise(scale, output, s.y[output]) - error[j];
    error[j] = fb_clamp(error[j], -limit, limit);
  }

  fb_esn_act(&s.net, sample->first, command);
  for (int i = 0; i < o->m; ++i) {
    fb_readonly range = tables[FB_SERVO_INPUTS].at + 2 * i;
    command[i] = fb_clamp(sample->applied[i] + command[i], range[0], range[1]);
  }
}

#endif
