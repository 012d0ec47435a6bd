#pragma once

#include "control/runtime/twin.h"

namespace flyball {

// The twin with a fraction of a sample more delay: each input is blended with its last value, which
// becomes a further state. A controller that is designed on it bears more delay.
Twin Later(Twin twin, double fraction);

}  // namespace flyball
