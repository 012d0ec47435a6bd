/* The feedback U2 of neural H2 control on the tracking error e: LQR, or a critic V(e) = theta' phi
 * that learns by normalised temporal differences, (19) to (25) of Perrusquia and Yu.
 *
 *   phi    = [z_i z_j for i <= j; unit(UNITS z)],   z = L e
 *   q      = gamma phi(e+) - phi(e),   delta = e' Q e + U2' R U2 + q' theta
 *   theta -= alpha delta q / (q' q + 1)^2,   kept inside its bounds
 *   U2     = argmin U2' R U2 + gamma V(A e + B U2)
 *
 * The last line is (25) solved for U2, which appears on both of its sides. L is the identity, or
 * else follows the Lyapunov recursion as L' L = P, so that the critic learns how the rig differs
 * from the model at any operating point. */
#ifndef FLYBALL_KERNELS_NEURAL_H2_FEEDBACK_H_
#define FLYBALL_KERNELS_NEURAL_H2_FEEDBACK_H_

#include "control/runtime/kernels/neural_h2_lqr.h"

#define FB_FEEDBACK_LAYOUT(TABLE)                                          \
  TABLE(FB_CRITIC_SETTINGS, "critic_settings", 1, FB_CRITIC_SETTING_COUNT) \
  TABLE(FB_CRITIC_UNITS, "critic_units", FB_ANY, errors)                   \
  /* Where it starts, its lower and its upper bounds. */                   \
  TABLE(FB_CRITIC_THETA, "critic_theta", 3, errors*(errors + 1) / 2 + FB_ROWS(FB_CRITIC_UNITS))
FB_INDICES(FB_FEEDBACK_LAYOUT, FB_LQR_TABLES, FB_FEEDBACK_TABLES)

enum {
  FB_CRITIC_ACTS, /* 0 leaves the feedback to LQR */
  FB_CRITIC_GAMMA,
  FB_CRITIC_ALPHA,
  FB_CRITIC_QUARTIC, /* The units are s^4, or else 2 ln cosh s. */
  FB_CRITIC_FOLLOWS, /* 0 keeps L at the identity */
  FB_CRITIC_SETTING_COUNT
};

typedef struct {
  const fb_table* tables;
  fb_lqr lqr;
  int n, units, features;
  fb_real *theta, *L;
  fb_real *error, *effort; /* This sample's e and U2. */
  /* The last transition: from e = `left` under U2 = `spent` to `reached`. The caller sets the last
   * two. */
  fb_real *left, *spent, *reached;
  fb_real *q, *z, *drift, *lever, *along, *step, *curvature;
} fb_feedback;

static inline fb_feedback fb_feedback_bind(const fb_table* tables, fb_memory* memory) {
  fb_feedback f;
  f.tables = tables;
  f.lqr = fb_lqr_bind(tables, memory);
  const int n = f.n = f.lqr.n, m = f.lqr.m;
  f.units = tables[FB_CRITIC_UNITS].rows;
  f.features = tables[FB_CRITIC_THETA].cols;
  f.theta = fb_take(memory, f.features);
  f.L = fb_take(memory, n * n);
  f.error = fb_take(memory, n);
  f.effort = fb_take(memory, m);
  f.left = fb_take(memory, n);
  f.spent = fb_take(memory, m);
  f.reached = fb_take(memory, n);
  f.q = fb_take(memory, f.features);
  f.z = fb_take(memory, n);
  f.drift = fb_take(memory, n);
  f.lever = fb_take(memory, n * m);
  f.along = fb_take(memory, m);
  f.step = fb_take(memory, m);
  f.curvature = fb_take(memory, m * m);
  return f;
}

static inline fb_real fb_critic_setting(const fb_feedback* f, int column) {
  return f->tables[FB_CRITIC_SETTINGS].at[column];
}

static inline void fb_feedback_start(const fb_feedback* f) {
  fb_lqr_start(&f->lqr);
  fb_copy(f->theta, f->tables[FB_CRITIC_THETA].at, f->features);
  for (int i = 0; i < f->n; ++i) f->L[i * f->n + i] = 1;
}

/* Cholesky's factor, with a row of zeros for a direction that costs next to nothing. */
static inline void fb_critic_follow(const fb_feedback* f) {
  const int n = f->n;
  for (int i = 0; i < n && fb_critic_setting(f, FB_CRITIC_FOLLOWS) != 0; ++i) {
    fb_real* row = f->L + i * n + i;
    fb_copy(row, f->lqr.P + i * n + i, n - i);
    for (int k = 0; k < i; ++k) fb_add_scaled(row, -f->L[k * n + i], f->L + k * n + i, n - i);
    const fb_real scale = 1000000 * row[0] > f->lqr.P[i * n + i] ? 1 / sqrt(row[0]) : 0;
    for (int j = 0; j < n - i; ++j) row[j] *= scale;
  }
}

static inline fb_real fb_critic_unit(const fb_feedback* f, fb_real s) {
  if (fb_critic_setting(f, FB_CRITIC_QUARTIC) != 0) return s * s * s * s;
  const fb_real size = s < 0 ? -s : s;
  return 2 * (size + log((1 + exp(-2 * size)) / 2));
}

/* q += weight phi(e) */
static inline void fb_critic_add_basis(const fb_feedback* f, fb_real weight, fb_readonly e) {
  fb_real* q = f->q;
  fb_multiply(f->z, f->L, e, f->n, f->n, 1);
  for (int i = 0; i < f->n; ++i) {
    fb_add_scaled(q, weight * f->z[i], f->z + i, f->n - i);
    q += f->n - i;
  }
  for (int j = 0; j < f->units; ++j) {
    fb_readonly direction = f->tables[FB_CRITIC_UNITS].at + j * f->n;
    q[j] += weight * fb_critic_unit(f, fb_dot(direction, f->z, f->n));
  }
}

/* Fills q for the last transition, and returns its cost. */
static inline fb_real fb_critic_observe(const fb_feedback* f) {
  fb_readonly Q = f->tables[FB_LQR_Q].at;
  fb_readonly R = f->tables[FB_LQR_R].at;
  fb_real cost = 0;
  for (int i = 0; i < f->n; ++i) cost += Q[i] * f->left[i] * f->left[i];
  for (int i = 0; i < f->lqr.m; ++i) cost += R[i] * f->spent[i] * f->spent[i];
  fb_fill(f->q, f->features, 0);
  fb_critic_add_basis(f, fb_critic_setting(f, FB_CRITIC_GAMMA), f->reached);
  fb_critic_add_basis(f, -1, f->left);
  return cost;
}

static inline void fb_critic_learn(const fb_feedback* f) {
  fb_readonly low = f->tables[FB_CRITIC_THETA].at + f->features;
  fb_readonly high = low + f->features;
  const fb_real cost = fb_critic_observe(f);
  const fb_real delta = cost + fb_dot(f->q, f->theta, f->features);
  const fb_real norm = fb_dot(f->q, f->q, f->features) + 1;
  const fb_real rate = fb_critic_setting(f, FB_CRITIC_ALPHA) * delta / norm / norm;
  for (int i = 0; i < f->features; ++i) {
    f->theta[i] = fb_clamp(f->theta[i] - rate * f->q[i], low[i], high[i]);
  }
}

/* Adds a term of the critic to Newton's equations: step -= slope a, curvature += bend a b'. */
static inline void fb_critic_add_term(const fb_feedback* f, fb_real slope, fb_real bend,
                                      fb_readonly a, fb_readonly b) {
  const int m = f->lqr.m;
  fb_add_scaled(f->step, -slope, a, m);
  for (int i = 0; i < m; ++i) fb_add_scaled(f->curvature + i * m, bend * a[i], b, m);
}

/* Newton's equations for U2, halved, where z is the next error's and lever = dz/dU2. */
static inline void fb_critic_expand(const fb_feedback* f) {
  const int m = f->lqr.m, quartic = fb_critic_setting(f, FB_CRITIC_QUARTIC) != 0;
  const fb_real gamma = fb_critic_setting(f, FB_CRITIC_GAMMA);
  fb_readonly theta = f->theta;
  fb_fill(f->curvature, m * m, 0);
  for (int i = 0; i < m; ++i) {
    f->curvature[i * m + i] = f->tables[FB_LQR_R].at[i];
    f->step[i] = -f->curvature[i * m + i] * f->effort[i];
  }
  for (int i = 0; i < f->n; ++i) {
    for (int j = i; j < f->n; ++j) {
      const fb_real half = gamma * *theta++ / 2;
      fb_critic_add_term(f, half * f->z[j], half, f->lever + i * m, f->lever + j * m);
      fb_critic_add_term(f, half * f->z[i], half, f->lever + j * m, f->lever + i * m);
    }
  }
  for (int j = 0; j < f->units; ++j) {
    fb_readonly direction = f->tables[FB_CRITIC_UNITS].at + j * f->n;
    const fb_real s = fb_dot(direction, f->z, f->n), weight = gamma * theta[j];
    const fb_real slope = quartic ? 2 * s * s * s : tanh(s);
    const fb_real bend = quartic ? 6 * s * s : 1 - slope * slope;
    fb_multiply(f->along, direction, f->lever, 1, f->n, m);
    fb_critic_add_term(f, weight * slope, weight * bend, f->along, f->along);
  }
}

/* One Newton step is exact for a quadratic critic. */
static inline void fb_critic_act(const fb_feedback* f) {
  const int n = f->n, m = f->lqr.m, steps = f->units > 0 ? 6 : 1;
  fb_multiply(f->drift, f->lqr.A, f->error, n, n, 1);
  fb_multiply(f->lever, f->L, f->lqr.B, n, n, m);
  fb_fill(f->effort, m, 0);
  for (int k = 0; k < steps; ++k) {
    fb_multiply(f->z, f->L, f->drift, n, n, 1);
    for (int i = 0; i < f->n; ++i) f->z[i] += fb_dot(f->lever + i * m, f->effort, m);
    fb_critic_expand(f);
    if (!fb_solve(f->curvature, f->step, m, 1)) return;
    fb_add_scaled(f->effort, 1, f->step, m);
  }
}

/* Learns from the last transition unless it is `unseen`, and sets `effort` for `error`.
 * The caller has run this sample's Lyapunov recursion. */
static inline void fb_feedback_step(const fb_feedback* f, fb_readonly error, int unseen) {
  fb_copy(f->left, f->error, f->n);
  fb_copy(f->error, error, f->n);
  if (fb_critic_setting(f, FB_CRITIC_ACTS) == 0) {
    fb_lqr_act(&f->lqr, error, f->effort);
    return;
  }
  fb_critic_follow(f);
  if (!unseen) fb_critic_learn(f);
  fb_critic_act(f);
}

#endif
