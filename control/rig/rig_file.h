// The rig file: TOML, described in docs/rig-file.md.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "control/rig/link_spec.h"
#include "control/rig/rig.h"
#include "control/rig/simulation_spec.h"

namespace flyball {

inline constexpr int kRigFileVersion = 1;
inline constexpr std::size_t kMaxRigFileBytes = 1 << 20;

struct RigFile {
  Rig rig;
  std::optional<LinkSpec> link;  // With a link, every input has a safe value.
  std::optional<SimulationSpec> simulation;
  std::string text;  // As it was written; valid UTF-8.
};

// Checks everything that can be checked without the device, expressions included. Returns
// InvalidArgument with a message that starts "filename:line: ".
absl::StatusOr<RigFile> ParseRigFile(std::string_view text, std::string_view filename);

// As above, or NotFound.
absl::StatusOr<RigFile> ReadRigFile(const std::string& path);

}  // namespace flyball
