/* Linear-quadratic feedback U = -K e for e+ = A e + B U, by Lyapunov recursion:
 *
 *   K  = (R + g B' P B)^-1 g B' P A
 *   P+ = g (A - BK)' P (A - BK) + Q + K' R K
 *
 * Equations (14) and (15) of Perrusquia and Yu are the case B = I and g = 1. */
#ifndef FLYBALL_KERNELS_NEURAL_H2_LQR_H_
#define FLYBALL_KERNELS_NEURAL_H2_LQR_H_

#include "control/runtime/kernels/common.h"

/* The diagonals of Q and R, g, and the P with which the recursion starts. */
#define FB_LQR_LAYOUT(TABLE)                   \
  TABLE(FB_LQR_Q, "lqr_Q", 1, errors)          \
  TABLE(FB_LQR_R, "lqr_R", 1, m)               \
  TABLE(FB_LQR_DISCOUNT, "lqr_discount", 1, 1) \
  TABLE(FB_LQR_P, "lqr_P", errors, errors)
FB_INDICES(FB_LQR_LAYOUT, 0, FB_LQR_TABLES)

typedef struct {
  const fb_table* tables;
  int n, m;
  fb_real *A, *B; /* The caller's to fill. */
  fb_real *P, *K;
  fb_real* closed;  /* A - BK */
  fb_real* hessian; /* R + g B' P B */
  fb_real* pull;    /* hessian^-1 g B' */
  fb_real *thin, *S, *work;
} fb_lqr;

static inline fb_lqr fb_lqr_bind(const fb_table* tables, fb_memory* memory) {
  fb_lqr l;
  const int n = l.n = tables[FB_LQR_Q].cols, m = l.m = tables[FB_LQR_R].cols;
  l.tables = tables;
  l.A = fb_take(memory, n * n);
  l.B = fb_take(memory, n * m);
  l.P = fb_take(memory, n * n);
  l.K = fb_take(memory, m * n);
  l.closed = fb_take(memory, n * n);
  l.hessian = fb_take(memory, m * m);
  l.pull = fb_take(memory, m * n);
  l.thin = fb_take(memory, n * m);
  l.S = fb_take(memory, m * m);
  l.work = fb_take(memory, n * n);
  return l;
}

static inline void fb_lqr_start(const fb_lqr* l) {
  fb_copy(l->P, l->tables[FB_LQR_P].at, l->n * l->n);
}

/* The gain that is best for P. */
static inline void fb_lqr_improve(const fb_lqr* l) {
  const int n = l->n, m = l->m;
  const fb_real discount = l->tables[FB_LQR_DISCOUNT].at[0];
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) l->pull[i * n + j] = discount * l->B[j * m + i];
  }
  fb_multiply(l->thin, l->P, l->B, n, n, m);
  fb_multiply(l->hessian, l->pull, l->thin, m, n, m);
  for (int i = 0; i < m; ++i) l->hessian[i * m + i] += l->tables[FB_LQR_R].at[i];
  fb_copy(l->S, l->hessian, m * m);
  if (!fb_solve(l->S, l->pull, m, n)) fb_fill(l->pull, m * n, 0);
  fb_multiply(l->thin, l->pull, l->P, m, n, n);
  fb_multiply(l->K, l->thin, l->A, m, n, n);
  fb_multiply(l->closed, l->B, l->K, n, m, n);
  for (int i = 0; i < n * n; ++i) l->closed[i] = l->A[i] - l->closed[i];
}

static inline void fb_lqr_recurse(const fb_lqr* l) {
  const int n = l->n;
  const fb_real discount = l->tables[FB_LQR_DISCOUNT].at[0];
  fb_readonly R = l->tables[FB_LQR_R].at;
  fb_lqr_improve(l);
  fb_multiply(l->work, l->P, l->closed, n, n, n);
  for (int i = 0; i < n; ++i) {
    for (int j = i; j < n; ++j) {
      fb_real sum = 0;
      for (int k = 0; k < n; ++k) sum += l->closed[k * n + i] * l->work[k * n + j];
      sum *= discount;
      for (int k = 0; k < l->m; ++k) sum += l->K[k * n + i] * R[k] * l->K[k * n + j];
      l->P[i * n + j] = l->P[j * n + i] = sum;
    }
    l->P[i * n + i] += l->tables[FB_LQR_Q].at[i];
  }
}

/* U = -K e */
static inline void fb_lqr_act(const fb_lqr* l, fb_readonly e, fb_real* U) {
  for (int i = 0; i < l->m; ++i) U[i] = -fb_dot(l->K + i * l->n, e, l->n);
}

#endif
