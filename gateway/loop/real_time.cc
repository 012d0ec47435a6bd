#include "gateway/loop/real_time.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>

namespace flyball {

bool UseRealTimePriority(int priority) noexcept {
  prctl(PR_SET_TIMERSLACK, 1);
  const sched_param parameters = {.sched_priority = priority};
  return sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &parameters) == 0;
}

// Not MCL_FUTURE, under which an allocation fails once it passes the limit on locked memory.
bool LockMemory() noexcept { return mlockall(MCL_CURRENT | MCL_ONFAULT) == 0; }

}  // namespace flyball
