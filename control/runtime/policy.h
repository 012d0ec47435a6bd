#pragma once

#include <optional>
#include <string>
#include <vector>

#include "control/rig/report.h"
#include "control/rig/rig.h"
#include "control/runtime/signature.h"
#include "control/runtime/table.h"
#include "control/runtime/twin.h"

namespace flyball {

// A trained controller: constant tables, and the name of the kernel that runs them.
struct Policy {
  std::string method;  // As given to `flyball train --method`.
  std::string kernel;  // See kernel.h.
  Signature signature;
  std::vector<Track> tracks;  // With the ranges of references that it was trained for.
  int preview = 0;
  std::vector<Table> tables;
  Verdict verdict;
  std::optional<Twin> twin;  // What the supervisor expects of the rig.
  std::vector<double> lean;  // FB_SIGNAL_LEAN of kernels/signals.h, or nothing.

  // The number of values in Observation::reference.
  int reference_size() const { return (preview + 1) * static_cast<int>(tracks.size()); }
};

// A policy for the rig's task, with no tables yet.
inline Policy PolicyFor(const Rig& rig, std::string kernel) {
  return {.kernel = std::move(kernel),
          .signature = SignatureOf(rig),
          .tracks = rig.task.tracks,
          .preview = rig.task.preview};
}

}  // namespace flyball
