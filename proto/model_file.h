// Policy and twin files, described in docs/formats.md. Equal values give equal bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "control/runtime/policy.h"
#include "control/runtime/twin.h"

namespace flyball {

inline constexpr int kModelFileVersion = 2;
inline constexpr std::size_t kMaxModelFileBytes = 30 << 20;

std::string EncodePolicy(const Policy& policy);
std::string EncodeTwin(const Twin& twin);

// Whether the bytes begin as a twin file does.
bool IsTwinFile(std::string_view bytes);

// These check everything, so the result is safe to run. `name` is for the error, which is
// InvalidArgument. DecodeTwin also takes a policy file, for the twin inside it.
absl::StatusOr<Policy> DecodePolicy(std::string_view bytes, const std::string& name);
absl::StatusOr<Twin> DecodeTwin(std::string_view bytes, const std::string& name);

absl::StatusOr<Policy> ReadPolicy(const std::string& path);
absl::StatusOr<Twin> ReadTwin(const std::string& path);

}  // namespace flyball
