#pragma once

#include <cstdio>
#include <string>

#include "absl/time/clock.h"

namespace flyball {

// A line on standard error. Never from the loop's thread.
inline void Log(const std::string& text) {
  std::fprintf(stderr, "%s %s\n",
               absl::FormatTime("%Y-%m-%d %H:%M:%S", absl::Now(), absl::LocalTimeZone()).c_str(),
               text.c_str());
}

}  // namespace flyball
