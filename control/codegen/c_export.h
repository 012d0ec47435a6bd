// A policy as C99 that needs only <math.h>: its kernel's own text, its tables, and the functions
// policy_reset and policy_step.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "control/codegen/c_text.h"
#include "control/runtime/policy.h"

namespace flyball {

struct CExport {
  // By relative path: policy.h and policy.c, a test with its vectors, and an Arduino sketch.
  std::map<std::string, std::string> files;
  std::int64_t table_bytes = 0;  // Constant, so in flash.
  std::int64_t state_bytes = 0;  // In RAM: the size of policy_state.
};

// InvalidArgument for a damaged policy.
absl::StatusOr<CExport> ExportC(const Policy& policy, Precision precision);

}  // namespace flyball
