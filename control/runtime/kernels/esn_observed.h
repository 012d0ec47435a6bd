/* The echo state network actor on the observer's state: Z = [x; reference]. */
#ifndef FLYBALL_KERNELS_ESN_OBSERVED_H_
#define FLYBALL_KERNELS_ESN_OBSERVED_H_

#include "control/runtime/kernels/esn.h"
#include "control/runtime/kernels/observer.h"

static inline void fb_esn_observed_step(const fb_table* tables, fb_real* state,
                                        const fb_sample* sample, fb_real* command) {
  const fb_observer o = fb_observer_bind(tables, &state);
  const fb_esn net = fb_esn_bind(tables + FB_OBSERVER_TABLES, &state);
  fb_observer_step(&o, sample);
  fb_copy(net.Z, o.ahead, o.n);
  fb_copy(net.Z + o.n, sample->reference, o.p);
  fb_esn_act(&net, sample->first, command);
}

#endif
