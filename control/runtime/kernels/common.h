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

/* May point into a table. Where tables stay in flash, an export supplies a class in its place. */
#ifndef FB_IN_FLASH
typedef const fb_real* fb_readonly;
#endif

typedef struct {
  int rows, cols;
  fb_readonly at;
} fb_table;

/* A kernel lists its tables once, in a macro that calls TABLE(index, name, rows, columns) for each.
 * The indices, the names in policy files and the checks of those files all come from that list.
 *
 * Shapes count m inputs, p outputs, t tracked outputs, `preview` samples and the twin's n states.
 * FB_ANY is a size that is free, and FB_ROWS(index) and FB_COLS(index) are another table's.
 *
 * This numbers the tables from `first`, and declares `end` as the index that follows them. In C++
 * it also defines fb_table_name(index). */
#define FB_INDICES(LAYOUT, first, end)                                         \
  enum LAYOUT##_index{LAYOUT##_before = (int)(first)-1, LAYOUT(FB_INDEX) end}; \
  FB_NAMES(LAYOUT)
#define FB_INDEX(index, name, rows, columns) index,
#define FB_NAME(index, name, rows, columns) name,
#ifdef __cplusplus
#define FB_NAMES(LAYOUT)                                   \
  inline const char* fb_table_name(LAYOUT##_index index) { \
    const char* const names[] = {LAYOUT(FB_NAME)};         \
    return names[index - LAYOUT##_before - 1];             \
  }
#else
#define FB_NAMES(LAYOUT)
#endif

/* One sample, as in `flyball policy step`. On the first, the state array is all zeros. A reading
 * that is not finite is missing: a kernel does without it, and uses the others. */
typedef struct {
  fb_readonly measured, applied, reference;
  int first;
  /* Null, or what each input really had beyond `applied`. */
  fb_readonly rounding;
  /* A row for each input, or none. The cost gains weight (u - value)^2, in engineering units. */
  const fb_table* ideals;
} fb_sample;

enum { FB_IDEAL_VALUE, FB_IDEAL_WEIGHT, FB_IDEAL_MIN, FB_IDEAL_MAX, FB_IDEAL_COLUMNS };

/* A state array, which a kernel's `bind` function lays out with fb_take. Binding with a null `next`
 * only counts, and is how the array's length is found. So `bind` must not use what it takes. */
typedef struct {
  fb_real* next;
  int taken;
} fb_memory;

/* Hands out the next `count` values, which directly follow the last. */
static inline fb_real* fb_take(fb_memory* memory, int count) {
  fb_real* start = memory->next;
  if (start) memory->next += count;
  memory->taken += count;
  return start;
}

static inline fb_real fb_clamp(fb_real value, fb_real low, fb_real high) {
  return value < low ? low : value > high ? high : value;
}

static inline void fb_fill(fb_real* to, int count, fb_real value) {
  for (int i = 0; i < count; ++i) to[i] = value;
}

/* Copies forwards, so `to` may lie below `from` in the same array. */
static inline void fb_copy(fb_real* to, fb_readonly from, int count) {
  for (int i = 0; i < count; ++i) to[i] = from[i];
}

/* Copies the readings that are not missing, and returns whether that is all of them. An output that
 * has not been read yet is taken to be on its reference, so all `count` must be tracked. */
static inline int fb_hold_readings(fb_real* held, const fb_sample* sample, int count) {
  int read = 0;
  if (sample->first) fb_copy(held, sample->reference, count);
  for (int i = 0; i < count; ++i) {
    if (!isfinite(sample->measured[i])) continue;
    held[i] = sample->measured[i];
    ++read;
  }
  return read == count;
}

static inline fb_real fb_dot(fb_readonly a, fb_readonly b, int count) {
  fb_real sum = 0;
  for (int i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

/* y += a x */
static inline void fb_add_scaled(fb_real* y, fb_real a, fb_readonly x, int count) {
  for (int i = 0; i < count; ++i) y[i] += a * x[i];
}

/* y = T x */
static inline void fb_apply(const fb_table* T, fb_readonly x, fb_real* y) {
  for (int i = 0; i < T->rows; ++i) y[i] = fb_dot(T->at + i * T->cols, x, T->cols);
}

/* C = A B, where A is rows by inner and B is inner by cols. */
static inline void fb_multiply(fb_real* C, fb_readonly A, fb_readonly B, int rows, int inner,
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
