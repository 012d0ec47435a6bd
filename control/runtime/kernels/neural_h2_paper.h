/* Neural H2 control in the form of Perrusquia and Yu, in engineering units. Every state is measured
 * and tracked, A = a I, P = p I, U = [u; 0], and miss = estimate - x.
 *
 *   estimate+ = A estimate + W1 tanh(W2 x) + U                        (2)
 *   W1 -= eta P miss+ tanh(W2 x)',   W2 -= eta tanh' W1' P miss+ x'   (16), repaired
 *   eta = eta0 / (1 + kappa), or 0 if |miss+| < |miss| / beta         (17)
 *   U = r+ - A r - W1 tanh(W2 x) + U2                                 (12)
 *
 * The last reading stands in for a missing one, from which nothing is learned. */
#ifndef FLYBALL_KERNELS_NEURAL_H2_PAPER_H_
#define FLYBALL_KERNELS_NEURAL_H2_PAPER_H_

#include "control/runtime/kernels/neural_h2_feedback.h"
#include "control/runtime/kernels/neural_h2_task.h"

enum { FB_PAPER_TASK = 0, FB_PAPER_FEEDBACK = FB_TASK_TABLES };

#define FB_PAPER_LAYOUT(TABLE)                                               \
  TABLE(FB_PAPER_SETTINGS, "identifier_settings", 1, FB_PAPER_SETTING_COUNT) \
  TABLE(FB_PAPER_W1, "identifier_W1", p, FB_ANY)                             \
  TABLE(FB_PAPER_W2, "identifier_W2", FB_COLS(FB_PAPER_W1), p)
FB_INDICES(FB_PAPER_LAYOUT, (int)FB_PAPER_FEEDBACK + FB_FEEDBACK_TABLES, FB_PAPER_TABLES)

enum {
  FB_PAPER_A,
  FB_PAPER_BETA,
  FB_PAPER_P,
  FB_PAPER_ETA,
  FB_PAPER_AS_PRINTED, /* Learn from A miss, as (16) is printed, in place of miss+. */
  FB_PAPER_SETTING_COUNT
};

typedef struct {
  fb_readonly settings;
  fb_preview preview;
  fb_feedback feedback;
  int n, m, units;
  fb_real *W1, *W2, *estimate, *miss, *kappa;
  fb_real *x, *hidden, *network, *feedforward; /* Those of the last sample, until it is learned. */
  fb_real *lesson, *error;
} fb_paper;

static inline fb_paper fb_paper_bind(const fb_table* tables, fb_memory* memory) {
  fb_paper c;
  const int n = c.n = tables[FB_PAPER_W1].rows, units = c.units = tables[FB_PAPER_W1].cols;
  c.settings = tables[FB_PAPER_SETTINGS].at;
  c.preview = fb_task_bind(tables + FB_PAPER_TASK, memory);
  c.feedback = fb_feedback_bind(tables + FB_PAPER_FEEDBACK, memory);
  c.m = c.feedback.lqr.m;
  c.W1 = fb_take(memory, n * units);
  c.W2 = fb_take(memory, units * n);
  c.estimate = fb_take(memory, n);
  c.miss = fb_take(memory, n);
  c.kappa = fb_take(memory, 1);
  c.x = fb_take(memory, n);
  c.hidden = fb_take(memory, units);
  c.network = fb_take(memory, n);
  c.feedforward = fb_take(memory, n);
  c.lesson = fb_take(memory, n);
  c.error = fb_take(memory, n);
  return c;
}

static inline void fb_paper_start(const fb_paper* c, const fb_table* tables) {
  fb_feedback_start(&c->feedback);
  fb_copy(c->W1, tables[FB_PAPER_W1].at, c->n * c->units);
  fb_copy(c->W2, tables[FB_PAPER_W2].at, c->units * c->n);
  fb_add_scaled(c->miss, -1, c->x, c->n);
  for (int i = 0; i < c->n; ++i) c->feedback.lqr.A[i * c->n + i] = c->settings[FB_PAPER_A];
  for (int i = 0; i < c->m; ++i) c->feedback.lqr.B[i * c->m + i] = 1;
}

/* Element j of tanh' W1' v. */
static inline fb_real fb_paper_carry_back(const fb_paper* c, int j, fb_readonly v) {
  fb_real sum = 0;
  for (int i = 0; i < c->n; ++i) sum += c->W1[i * c->units + j] * v[i];
  return (1 - c->hidden[j] * c->hidden[j]) * sum;
}

/* Advances the identifier over the last sample, and learns from its miss. */
static inline void fb_paper_identify(const fb_paper* c, const fb_sample* sample) {
  const int n = c->n, units = c->units;
  const fb_real a = c->settings[FB_PAPER_A], p = c->settings[FB_PAPER_P];
  const fb_real beta = c->settings[FB_PAPER_BETA], before = fb_dot(c->miss, c->miss, n);
  for (int i = 0; i < n; ++i) {
    const fb_real carried = a * c->miss[i];
    c->estimate[i] = a * c->estimate[i] + c->network[i] + (i < c->m ? sample->applied[i] : 0);
    c->miss[i] = isfinite(sample->measured[i]) ? c->estimate[i] - sample->measured[i] : 0;
    c->lesson[i] = p * (c->settings[FB_PAPER_AS_PRINTED] != 0 ? carried : c->miss[i]);
  }
  fb_real size = fb_dot(c->hidden, c->hidden, units);
  for (int j = 0; j < units; ++j) {
    const fb_real back = fb_paper_carry_back(c, j, c->x);
    size += back * back;
  }
  *c->kappa = p * a * p * a * size;
  if (beta * beta * fb_dot(c->miss, c->miss, n) < before) return;
  const fb_real eta = c->settings[FB_PAPER_ETA] / (1 + *c->kappa);
  for (int j = 0; j < units; ++j) {
    fb_add_scaled(c->W2 + j * n, -eta * fb_paper_carry_back(c, j, c->lesson), c->x, n);
  }
  for (int i = 0; i < n; ++i) {
    fb_add_scaled(c->W1 + i * units, -eta * c->lesson[i], c->hidden, units);
  }
  /* The printed law diverges, and commands must stay finite all the same. */
  for (int k = 0; k < n * units; ++k) {
    c->W1[k] = fb_clamp(c->W1[k], -1000000, 1000000);
    c->W2[k] = fb_clamp(c->W2[k], -1000000, 1000000);
  }
}

static inline void fb_neural_h2_paper_step(const fb_table* tables, fb_memory* memory,
                                           const fb_sample* sample, fb_real* command) {
  fb_paper c = fb_paper_bind(tables, memory);
  const fb_feedback* feedback = &c.feedback;
  if (!sample->first) fb_paper_identify(&c, sample);
  const int whole = fb_hold_readings(c.x, sample, c.n);
  if (sample->first) fb_paper_start(&c, tables);
  fb_preview_show(&c.preview, sample->reference, sample->first);
  for (int j = 0; j < c.units; ++j) c.hidden[j] = tanh(fb_dot(c.W2 + j * c.n, c.x, c.n));
  fb_multiply(c.network, c.W1, c.hidden, c.n, c.units, 1);

  for (int i = 0; i < c.m; ++i) feedback->spent[i] = sample->applied[i] - c.feedforward[i];
  for (int i = 0; i < c.n; ++i) {
    const fb_real r = sample->reference[i];
    feedback->reached[i] = c.error[i] = c.x[i] - r;
    c.feedforward[i] = fb_preview_at(&c.preview, 1, i) - c.settings[FB_PAPER_A] * r - c.network[i];
  }
  fb_lqr_recurse(&feedback->lqr);
  fb_feedback_step(feedback, c.error, sample->first || !whole);
  for (int i = 0; i < c.m; ++i) {
    command[i] = fb_task_limit(tables + FB_PAPER_TASK, i, c.feedforward[i] + feedback->effort[i],
                               sample->applied[i]);
  }
}

#endif
