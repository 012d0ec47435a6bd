// Any bytes as a text log: what is accepted has whole rows, and time that never goes back.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "tests/support/whole_log.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const int file = memfd_create("log", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != size) std::abort();

  // The length chooses the options, so that any log can be a seed as it is.
  flyball::LogOptions options = {.skip_bad_rows = size % 2 == 0};
  if (size % 7 == 0) options.header_line = size % 3;
  flyball::Rig rig = {.period_s = 0.5, .inputs = {{{"u"}}}, .outputs = {{{"y"}}}};
  if (size % 5 != 0) {
    rig.inputs[0].column_number = 2;
    rig.outputs[0].column_number = 1 + size % 5;
  }
  const auto recording = ReadRecording("/proc/self/fd/" + std::to_string(file), rig, options);
  if (!recording.ok()) return 0;
  const std::vector<double>& time = recording->time;
  if (recording->inputs[0].size() != time.size() || recording->outputs[0].size() != time.size() ||
      !std::ranges::is_sorted(time) ||
      !std::ranges::all_of(time, [](double t) { return std::isfinite(t); })) {
    std::abort();
  }
  return 0;
}
