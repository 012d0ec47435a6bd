#pragma once

#include <stop_token>

namespace flyball {

// From the first call on, SIGINT, SIGTERM and SIGHUP request a stop on this token in place of
// ending the program. Another, two seconds later, ends it. Nor does a closed pipe end it any more.
std::stop_token CatchInterrupts();

}  // namespace flyball
