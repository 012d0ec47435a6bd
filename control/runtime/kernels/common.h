/* Types and small dense algebra for the kernels.
 *
 * A kernel is a policy's arithmetic, written once in C99 that is also C++: Flyball compiles it in,
 * and `policy export` emits the same text. It includes only <math.h> and other kernel headers,
 * never allocates, and keeps all that changes in one array of fb_real. Matrices are row-major. */
#ifndef FLYBALL_KERNELS_COMMON_H_
#define FLYBALL_KERNELS_COMMON_H_

#include <math.h>

#ifndef FB_REAL
#define FB_REAL double
#endif
typedef FB_REAL fb_real;

typedef struct {
  int rows, cols;
  const fb_real* at;
} fb_table;

/* One sample, as in `flyball policy step`. On the first, the state array is all zeros. */
typedef struct {
  const fb_real *measured, *applied, *reference;
  int first;
} fb_sample;

/* Hands out the next `count` values of a state array. */
static inline fb_real* fb_take(fb_real** memory, int count) {
  fb_real* start = *memory;
  *memory += count;
  return start;
}

static inline fb_real fb_clamp(fb_real value, fb_real low, fb_real high) {
  return value < low ? low : value > high ? high : value;
}

static inline void fb_fill(fb_real* to, int count, fb_real value) {
  for (int i = 0; i < count; ++i) to[i] = value;
}

/* Copies forwards, so `to` may lie below `from` in the same array. */
static inline void fb_copy(fb_real* to, const fb_real* from, int count) {
  for (int i = 0; i < count; ++i) to[i] = from[i];
}

static inline fb_real fb_dot(const fb_real* a, const fb_real* b, int count) {
  fb_real sum = 0;
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

/* y += a x */
static inline void fb_add_scaled(fb_real* y, fb_real a, const fb_real* x, int count) {
  for (int i = 0; i < count; ++i) y[i] += a * x[i];
}

/* y = T x */
static inline void fb_apply(const fb_table* T, const fb_real* x, fb_real* y) {
  for (int i = 0; i < T->rows; ++i) y[i] = fb_dot(T->at + i * T->cols, x, T->cols);
}

/* C = A B, where A is rows by inner and B is inner by cols. */
static inline void fb_multiply(fb_real* C, const fb_real* A, const fb_real* B, int rows, int inner,
                               int cols) {
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < cols; ++j) {
      fb_real sum = 0;
      for (int k = 0; k < inner; ++k) sum += A[i * inner + k] * B[k * cols + j];
      C[i * cols + j] = sum;
    }
  }
}

/* Solves S X = B in place of B (n by cols) for a positive definite S, which is destroyed.
 * Returns 0 if S is not positive definite. */
static inline int fb_solve(fb_real* S, fb_real* B, int n, int cols) {
  for (int i = 0; i < n; ++i) {
    if (!(S[i * n + i] > 0)) return 0;
    const fb_real inverse = 1 / S[i * n + i];
    for (int j = i; j < n; ++j) S[i * n + j] *= inverse;
    for (int j = 0; j < cols; ++j) B[i * cols + j] *= inverse;
    for (int k = 0; k < n; ++k) {
      if (k == i) continue;
      const fb_real factor = -S[k * n + i];
      fb_add_scaled(S + k * n + i, factor, S + i * n + i, n - i);
      fb_add_scaled(B + k * cols, factor, B + i * cols, cols);
    }
  }
  return 1;
}

#endif
