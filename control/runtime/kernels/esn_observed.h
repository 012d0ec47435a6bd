/* The echo state network actor on the observer's state: Z = [x; reference]. */
#ifndef FLYBALL_KERNELS_ESN_OBSERVED_H_
#define FLYBALL_KERNELS_ESN_OBSERVED_H_

#include "control/runtime/kernels/esn.h"
#include "control/runtime/kernels/observer.h"

typedef struct {
  fb_observer observer;
  fb_esn net;
} fb_esn_observed;

static inline fb_esn_observed fb_esn_observed_bind(const fb_table* tables, fb_memory* memory) {
  fb_esn_observed c;
  c.observer = fb_observer_bind(tables, memory);
  c.net = fb_esn_bind(tables + FB_OBSERVER_TABLES, memory);
  return c;
}

static inline void fb_esn_observed_step(const fb_table* tables, fb_memory* memory,
                                        const fb_sample* sample, fb_real* command) {
  const fb_esn_observed c = fb_esn_observed_bind(tables, memory);
  fb_observer_step(&c.observer, sample);
  fb_copy(c.net.Z, c.observer.ahead, c.observer.n);
  fb_copy(c.net.Z + c.observer.n, sample->reference, c.observer.p);
  fb_esn_act(&c.net, sample->first, command);
}

#endif
