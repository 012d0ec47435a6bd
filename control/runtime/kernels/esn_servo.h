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

enum {
  FB_SERVO_INPUTS = FB_OBSERVER_TABLES, /* a row per input: min, max */
  FB_SERVO_TRACKS,                      /* a row per tracked output: its index, the largest error */
  /* The level, slope and curvature of a reference, from its preview and its trend at the end. */
  FB_SERVO_FIT,
  FB_SERVO_NETWORK
};

static inline void fb_esn_servo_step(const fb_table* tables, fb_real* state,
                                     const fb_sample* sample, fb_real* command) {
  const fb_observer o = fb_observer_bind(tables, &state);
  const fb_esn net = fb_esn_bind(tables + FB_SERVO_NETWORK, &state);
  const fb_table* fit = tables + FB_SERVO_FIT;
  const int tracks = tables[FB_SERVO_TRACKS].rows;
  fb_preview preview = fb_preview_bind(tracks, fit->cols - 3, &state);
  fb_real* y = fb_take(&state, o.p);
  fb_real* coming = fb_take(&state, fit->cols);
  fb_real* error = net.Z + o.n;
  fb_real* x = error + 3 * tracks;
  fb_real* target = x + o.n + o.m;

  fb_observer_step(&o, sample);
  fb_preview_show(&preview, sample->reference, sample->first);
  fb_observer_advance(&o, o.ahead, o.ahead + o.n, net.Z, 0);
  fb_add_scaled(net.Z, -1, o.ahead, o.n);
  fb_add_scaled(net.Z, 1, o.kick, o.n);
  fb_copy(x, o.ahead, o.n);
  for (int i = 0; i < o.m; ++i) {
    x[o.n + i] = fb_denormalise(tables + FB_TWIN_U_SCALE, i, o.ahead[o.n + i] + o.load[i]);
  }
  fb_twin_sense(tables, x, y, 0);
  for (int j = 0; j < tracks; ++j) {
    const int output = (int)tables[FB_SERVO_TRACKS].at[2 * j];
    const fb_real limit = tables[FB_SERVO_TRACKS].at[2 * j + 1];
    const fb_table* scale = tables + FB_TWIN_Y_SCALE;
    fb_real shape[3];
    for (int k = 0; k <= preview.length; ++k) coming[k] = fb_preview_at(&preview, k, j);
    coming[preview.length + 1] = preview.slope[j];
    coming[preview.length + 2] = preview.bend[j];
    fb_apply(fit, coming, shape);
    error[j] = fb_denormalise(scale, output, y[output] + o.bias[output]) - shape[0];
    error[tracks + j] = shape[1];
    error[2 * tracks + j] = shape[2];
    target[j] = fb_denormalise(scale, output, y[output]) - error[j];
    error[j] = fb_clamp(error[j], -limit, limit);
  }

  fb_esn_act(&net, sample->first, command);
  for (int i = 0; i < o.m; ++i) {
    const fb_real* range = tables[FB_SERVO_INPUTS].at + 2 * i;
    command[i] = fb_clamp(sample->applied[i] + command[i], range[0], range[1]);
  }
}

#endif
