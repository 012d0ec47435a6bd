#pragma once

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "control/runtime/kernels/twin.h"
#include "control/runtime/signature.h"
#include "control/runtime/table.h"

namespace flyball {

inline constexpr int kMaxTwinStates = 64;
inline constexpr int kMaxTwinDelay = 1000;

// A learned model of a rig. kernels/twin.h gives the equations and the order of the tables.
struct Twin {
  Signature signature;
  std::vector<Table> tables;

  int states() const { return tables[FB_TWIN_F].rows; }
  int delay() const { return static_cast<int>(tables[FB_TWIN_DELAY].values[0]); }
};

// InvalidArgument, as a clause, unless the tables are a twin's for these signals.
absl::Status CheckTwinTables(const Signature& signature, std::span<const Table> tables);

}  // namespace flyball
