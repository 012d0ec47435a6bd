#include "control/runtime/kernel_checks.h"

#include "control/rig/status.h"
#include "control/runtime/kernels/actor.h"

namespace flyball {

absl::Status CheckObserverTables(const Policy& policy, int count, int extra_states) {
  const std::span tables(policy.tables);
  if (tables.size() != count)
    return absl::InvalidArgumentError("it has the wrong number of tables");
  RETURN_IF_ERROR(CheckTwinTables(policy.signature, tables.first(FB_TWIN_TABLES)));
  const int n = tables[FB_TWIN_F].rows;
  const int m = policy.signature.inputs.size(), p = policy.signature.outputs.size();
  const TableShape shapes[] = {{"observer_variance", FB_VARIANCE_ROWS, n + m + p + extra_states},
                               {"observer_sensor", 1, p},
                               {"observer_rest", 1, n}};
  return CheckTables(tables.subspan(FB_TWIN_TABLES, std::size(shapes)), shapes);
}

absl::Status CheckActorTables(const Policy& policy, int count) {
  RETURN_IF_ERROR(CheckObserverTables(policy, count));
  const std::span tables(policy.tables);
  const int n = tables[FB_TWIN_F].rows, m = policy.signature.inputs.size();
  const int t = policy.tracks.size();
  const int summaries = std::clamp(tables[FB_ACTOR_BASIS].rows, 0, kMaxPreview);
  const int units = std::clamp(tables[FB_ACTOR_RESERVOIR].rows, 0, 10'000);
  const TableShape shapes[] = {
      {"actor_inputs", m, FB_INPUT_COLUMNS},
      {"actor_tracks", t, 2},
      {"actor_preview", 1, 1},
      {"actor_basis", summaries, std::min(tables[FB_ACTOR_BASIS].cols, kMaxPreview)},
      {"actor_reservoir", units, n + m + t * summaries + 2},
      {"actor_readout", m, (1 + units) * (n + t + t * summaries)}};
  RETURN_IF_ERROR(CheckTables(tables.subspan(FB_OBSERVER_TABLES, std::size(shapes)), shapes));
  if (tables[FB_ACTOR_PREVIEW].values[0] != policy.preview) {
    return absl::InvalidArgumentError("its preview does not match its task");
  }
  return CheckTrackTable(policy, tables[FB_ACTOR_TRACKS]);
}

absl::Status CheckTrackTable(const Policy& policy, const Table& table) {
  for (int j = 0; j < table.rows; ++j) {
    if (table.values[j * table.cols] != policy.tracks[j].output) {
      return absl::InvalidArgumentError("its tracked outputs do not match its task");
    }
  }
  return absl::OkStatus();
}

}  // namespace flyball
