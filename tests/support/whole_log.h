#pragma once

#include <string>
#include <vector>

#include "client/logs/recording_reader.h"
#include "control/rig/status.h"

namespace flyball {

// All of a log's blocks, joined.
inline absl::StatusOr<Recording> ReadRecording(const std::string& path, const Rig& rig,
                                               const LogOptions& options) {
  ASSIGN_OR_RETURN(const auto reader, RecordingReader::Open(path, rig, options));
  const auto append = [](const std::vector<double>& more, std::vector<double>& values) {
    values.insert(values.end(), more.begin(), more.end());
  };
  Recording whole;
  whole.inputs.resize(rig.inputs.size());
  whole.outputs.resize(rig.outputs.size());
  for (Recording block;;) {
    ASSIGN_OR_RETURN(const bool has_rows, reader->Read(block));
    if (!has_rows) return whole;
    append(block.time, whole.time);
    for (size_t i = 0; i < rig.inputs.size(); ++i) append(block.inputs[i], whole.inputs[i]);
    for (size_t i = 0; i < rig.outputs.size(); ++i) append(block.outputs[i], whole.outputs[i]);
  }
}

}  // namespace flyball
