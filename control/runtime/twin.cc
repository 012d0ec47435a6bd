#include "control/runtime/twin.h"

#include <algorithm>

#include "control/rig/status.h"

namespace flyball {

absl::Status CheckTwinTables(const Signature& signature, std::span<const Table> tables) {
  RETURN_IF_ERROR(CheckSignature(signature));
  if (tables.size() != FB_TWIN_TABLES) return absl::InvalidArgumentError("its twin is incomplete");
  const int m = signature.inputs.size(), p = signature.outputs.size();
  const int n = std::clamp(tables[FB_TWIN_F].rows, 1, kMaxTwinStates);
  const int h = tables[FB_TWIN_W2].rows, g = tables[FB_TWIN_V2].rows;
  const TableShape shapes[] = {
      {"twin_u_scale", 2, m},   {"twin_y_scale", 2, p}, {"twin_delay", 1, 1},
      {"twin_F", n, n + m + 1}, {"twin_W1", n, h},      {"twin_W2", h, n + m + 1},
      {"twin_C", p, n + 1},     {"twin_V1", p, g},      {"twin_V2", g, n + 1},
      {"twin_K", n, p},         {"twin_noise", p, p},   {"twin_D", p, m},
      {"twin_clip", 2, p}};
  RETURN_IF_ERROR(CheckTables(tables, shapes));
  const double delay = tables[FB_TWIN_DELAY].values[0];
  if (delay < 0 || delay > kMaxTwinDelay) {
    return absl::InvalidArgumentError("its twin's delay is out of range");
  }
  return absl::OkStatus();
}

}  // namespace flyball
