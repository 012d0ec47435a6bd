// A log's columns as a rig's signals.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/logs/log.h"
#include "control/rig/recording.h"
#include "control/rig/rig.h"

namespace flyball {

// Only the rig's name, period_s and signals are used. A missing column, a cell of a signal that is
// no number, and time that runs backwards are InvalidArgument, with the file and line. Empty
// cells are NaN. Time is in seconds as in the file, except that wall-clock time starts at 0; with
// no time column, row k is at k·period_s.
class RecordingReader {
 public:
  static absl::StatusOr<std::unique_ptr<RecordingReader>> Open(const std::string& path,
                                                               const Rig& rig,
                                                               const LogOptions& options = {});
  virtual ~RecordingReader() = default;

  // Replaces `block` with the next rows, usually about 256 kB of them. Returns false at the end.
  virtual absl::StatusOr<bool> Read(Recording& block) = 0;

  // What was understood, as whole sentences. Complete after the last block.
  virtual std::vector<std::string> Notes() const = 0;

  // From 0 to 1.
  virtual double Progress() const = 0;
};

}  // namespace flyball
