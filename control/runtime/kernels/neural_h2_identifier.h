/* The identifier of the practical form: the twin, whose every input is corrected by a network that
 * adapts as the rig runs.
 *
 *   x+  = f(x, u + d + W phi),   phi = [1; xi; tanh(UNITS [xi; 1]); u; u xi]
 *
 * xi is the operating point: the tracked outputs, from -1 to 1 over their ranges. The last two
 * parts of phi learn the input's gain. The observer carries the change in W as extra states, which
 * makes it recursive least squares on W, with a random walk and a cap on the covariance. */
#ifndef FLYBALL_KERNELS_NEURAL_H2_IDENTIFIER_H_
#define FLYBALL_KERNELS_NEURAL_H2_IDENTIFIER_H_

#include "control/runtime/kernels/observer.h"

#define FB_IDENTIFIER_LAYOUT(TABLE)                                                     \
  TABLE(FB_IDENTIFIER_TRACKS, "identifier_tracks", t, FB_TRACK_COLUMNS)                 \
  TABLE(FB_IDENTIFIER_UNITS, "identifier_units", FB_ANY, t + 1)                         \
  /* Where W starts. */                                                                 \
  TABLE(FB_IDENTIFIER_W, "identifier_W", m, 2 * (1 + t) + FB_ROWS(FB_IDENTIFIER_UNITS)) \
  /* The least and the greatest value of each column of W. */                           \
  TABLE(FB_IDENTIFIER_BOUNDS, "identifier_bounds", 2, FB_COLS(FB_IDENTIFIER_W))         \
  /* The twin's mean slope in each input. */                                            \
  TABLE(FB_IDENTIFIER_USUAL_B, "identifier_usual_B", m, n)
FB_INDICES(FB_IDENTIFIER_LAYOUT, FB_OBSERVER_TABLES, FB_IDENTIFIER_TABLES)

enum {
  FB_TRACK_OUTPUT,
  FB_TRACK_MIDDLE, /* of its range, normalised as the twin's outputs are */
  FB_TRACK_SPAN,
  FB_TRACK_WEIGHT, /* w, by which its error is multiplied in the cost */
  FB_TRACK_COLUMNS
};

enum { FB_IDENTIFIER_MAX_WEIGHTS = 500 };

typedef struct {
  fb_observer observer;
  int tracks, units, features;
  /* The results of fb_identifier_step, for the state on which this sample's command will act and
   * for the last input: x+ - x, its slope [A B], the outputs, and their slope. */
  fb_real *motion, *AB, *y, *C;
  fb_real *W, *change; /* `change` is the observer's estimate of W minus where it started. */
  fb_real* queue;      /* [xi; u] of each sample whose input is still on its way, oldest first. */
  fb_real *xi, *phi, *twin_B, *effective, *applied;
} fb_identifier;

static inline fb_identifier fb_identifier_bind(const fb_table* tables, fb_memory* memory) {
  fb_identifier d;
  d.observer = fb_observer_bind(tables, memory);
  const int n = d.observer.n, m = d.observer.m, p = d.observer.p;
  d.tracks = tables[FB_IDENTIFIER_TRACKS].rows;
  d.units = tables[FB_IDENTIFIER_UNITS].rows;
  d.features = tables[FB_IDENTIFIER_W].cols;
  d.motion = fb_take(memory, n);
  d.AB = fb_take(memory, n * (n + m));
  d.y = fb_take(memory, p);
  d.C = fb_take(memory, p * n);
  d.W = fb_take(memory, m * d.features);
  d.change = d.observer.extra;
  d.queue = fb_take(memory, (d.observer.delay + 1) * (d.tracks + m));
  d.xi = fb_take(memory, d.tracks);
  d.phi = fb_take(memory, m * d.features);
  d.twin_B = fb_take(memory, n * m);
  d.effective = fb_take(memory, m);
  d.applied = fb_take(memory, m);
  return d;
}

static inline fb_real fb_identifier_track(const fb_identifier* d, int track, int column) {
  return d->observer.tables[FB_IDENTIFIER_TRACKS].at[track * FB_TRACK_COLUMNS + column];
}

static inline int fb_identifier_output(const fb_identifier* d, int track) {
  return (int)fb_identifier_track(d, track, FB_TRACK_OUTPUT);
}

/* Sets xi from `y`. It stops a little beyond the range, so that bounds on W bound the gain. */
static inline void fb_identifier_locate(const fb_identifier* d) {
  for (int j = 0; j < d->tracks; ++j) {
    const fb_real off =
        d->y[fb_identifier_output(d, j)] - fb_identifier_track(d, j, FB_TRACK_MIDDLE);
    d->xi[j] =
        fb_clamp(2 * off / fb_identifier_track(d, j, FB_TRACK_SPAN), (fb_real)-1.5, (fb_real)1.5);
  }
}

/* Fills phi, a row per input, and effective = u + W phi. */
static inline void fb_identifier_correct(const fb_identifier* d, fb_readonly xi, fb_readonly u) {
  const int tracks = d->tracks, shared = 1 + tracks + d->units;
  d->phi[0] = 1;
  fb_copy(d->phi + 1, xi, tracks);
  for (int j = 0; j < d->units; ++j) {
    fb_readonly row = d->observer.tables[FB_IDENTIFIER_UNITS].at + j * (tracks + 1);
    d->phi[1 + tracks + j] = tanh(fb_dot(row, xi, tracks) + row[tracks]);
  }
  for (int i = 0; i < d->observer.m; ++i) {
    fb_real* phi = d->phi + i * d->features;
    fb_copy(phi, d->phi, shared);
    for (int j = 0; j <= tracks; ++j) phi[shared + j] = u[i] * phi[j];
    d->effective[i] = u[i] + fb_dot(d->W + i * d->features, phi, d->features);
  }
}

/* Runs the observer on corrected inputs, and tells it how the next state depends on W. */
static inline void fb_identifier_observe(const fb_identifier* d, const fb_sample* sample) {
  const fb_observer* o = &d->observer;
  const fb_table* scale = o->tables + FB_TWIN_U_SCALE;
  const int n = o->n, m = o->m, width = d->tracks + m;
  fb_copy(d->queue, d->queue + width, o->delay * width);
  for (int k = o->delay; k >= 0; --k) {
    fb_real *xi = d->queue + k * width, *u = xi + d->tracks;
    if (k == o->delay || sample->first) {
      fb_copy(xi, d->xi, d->tracks);
      for (int i = 0; i < m; ++i) u[i] = fb_normalise(scale, i, sample->applied[i]);
    }
    fb_identifier_correct(d, xi, u);
    for (int i = 0; i < m; ++i) {
      if (k == o->delay) {
        d->applied[i] = fb_denormalise(scale, i, d->effective[i]);
      } else {
        o->pending[(k + 1) * m + i] = d->effective[i];
      }
    }
  }
  for (int row = 0; row < n; ++row) {
    fb_real* F = o->F + row * o->size + n + m + o->p;
    for (int i = 0; i < m * d->features; ++i) {
      F[i] = d->twin_B[row * m + i / d->features] * d->phi[i];
    }
  }
  fb_sample corrected = *sample;
  corrected.applied = d->applied;
  fb_observer_step(o, &corrected);
}

/* Takes the observer's new W if the rig is `excited`, as far as the bounds allow. What is not taken
 * goes to the load d, so that their sum stays as the observer estimated it. */
static inline void fb_identifier_adapt(const fb_identifier* d, int excited) {
  fb_readonly start = d->observer.tables[FB_IDENTIFIER_W].at;
  fb_readonly bounds = d->observer.tables[FB_IDENTIFIER_BOUNDS].at;
  for (int i = 0; i < d->observer.m; ++i) {
    for (int j = 0, k = i * d->features; j < d->features; ++j, ++k) {
      const fb_real wanted = start[k] + d->change[k];
      if (excited) d->W[k] = fb_clamp(wanted, bounds[j], bounds[d->features + j]);
      d->observer.load[i] += (wanted - d->W[k]) * d->phi[k];
      d->change[k] = d->W[k] - start[k];
    }
  }
}

/* The slope of input i's correction in xi[j], for the phi that was filled last. */
static inline fb_real fb_identifier_slope(const fb_identifier* d, int i, int j) {
  const int first_unit = 1 + d->tracks, shared = first_unit + d->units;
  fb_readonly W = d->W + i * d->features;
  fb_readonly phi = d->phi + i * d->features;
  fb_readonly units = d->observer.tables[FB_IDENTIFIER_UNITS].at;
  fb_real slope = W[1 + j] + W[shared + 1 + j] * phi[shared];
  for (int k = 0; k < d->units; ++k) {
    const fb_real unit = phi[first_unit + k];
    slope += W[first_unit + k] * (1 - unit * unit) * units[k * (d->tracks + 1) + j];
  }
  return slope;
}

/* Keeps input i's column of B at least a quarter of its usual size, and of its usual sign, where
 * the twin is flat, as in a dead zone, or wrong, as far from the recording. */
static inline void fb_identifier_project(const fb_identifier* d, int i) {
  const int n = d->observer.n, width = n + d->observer.m;
  fb_readonly usual = d->observer.tables[FB_IDENTIFIER_USUAL_B].at + i * n;
  const fb_real size = fb_dot(usual, usual, n);
  fb_real *column = d->AB + n + i, lack = size / 4;
  for (int row = 0; row < n; ++row) lack -= usual[row] * column[row * width];
  for (int row = 0; row < n && lack > 0; ++row) column[row * width] += lack / size * usual[row];
}

static inline void fb_identifier_linearise(const fb_identifier* d) {
  const fb_observer* o = &d->observer;
  const int n = o->n, m = o->m, shared = 1 + d->tracks + d->units;
  fb_observer_sense(o, o->ahead, d->y, d->C);
  fb_identifier_locate(d);
  fb_identifier_correct(d, d->xi, d->queue + o->delay * (d->tracks + m) + d->tracks);
  fb_observer_advance(o, o->ahead, d->effective, d->motion, d->AB);
  for (int row = 0; row < n; ++row) d->motion[row] += o->kick[row] - o->ahead[row];
  for (int i = 0; i < m; ++i) {
    const fb_real gain = 1 + fb_dot(d->W + i * d->features + shared, d->phi, 1 + d->tracks);
    for (int row = 0; row < n; ++row) {
      d->twin_B[row * m + i] = d->AB[row * (n + m) + n + i];
      d->AB[row * (n + m) + n + i] *= gain;
    }
    fb_identifier_project(d, i);
    for (int j = 0; j < d->tracks; ++j) {
      const fb_real slope =
          2 * fb_identifier_slope(d, i, j) / fb_identifier_track(d, j, FB_TRACK_SPAN);
      for (int row = 0; row < n; ++row) {
        fb_add_scaled(d->AB + row * (n + m), d->twin_B[row * m + i] * slope,
                      d->C + fb_identifier_output(d, j) * n, n);
      }
    }
  }
}

static inline void fb_identifier_step(const fb_identifier* d, const fb_sample* sample,
                                      int excited) {
  const fb_observer* o = &d->observer;
  if (sample->first) {
    fb_copy(d->W, o->tables[FB_IDENTIFIER_W].at, o->m * d->features);
    for (int i = 0; i < o->p; ++i) {
      if (!isfinite(sample->measured[i])) continue;
      d->y[i] = fb_normalise(o->tables + FB_TWIN_Y_SCALE, i, sample->measured[i]);
    }
    fb_identifier_locate(d);
  }
  fb_identifier_observe(d, sample);
  fb_identifier_adapt(d, excited);
  fb_identifier_linearise(d);
}

#endif
