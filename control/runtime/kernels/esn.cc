// The three kernels that share kernels/esn.h.
#include <algorithm>

#include "control/rig/status.h"
#include "control/runtime/kernel.h"
#include "control/runtime/kernel_checks.h"
#include "control/runtime/kernels/esn_observed.h"
#include "control/runtime/kernels/esn_servo.h"

namespace flyball {
namespace {

constexpr int kMostSubsteps = 16;
constexpr int kLongestWashout = 1000;

// Whether every `stride`-th value is an index below `count`.
bool Indexes(const Table& table, int stride, int count) {
  for (std::size_t i = 0; i < table.values.size(); i += stride) {
    if (table.values[i] < 0 || table.values[i] >= count) return false;
  }
  return true;
}

// Checks the network's tables, which are the policy's last, and returns the length of its state.
absl::StatusOr<int> NetworkSize(const Policy& policy, int first, int z_size) {
  if (policy.tables.size() != first + FB_ESN_TABLES) {
    return absl::InvalidArgumentError("its network is incomplete");
  }
  const std::span tables = std::span(policy.tables).subspan(first);
  const Table &links = tables[FB_ESN_LINKS], &terms = tables[FB_ESN_TERMS];
  const int m = policy.signature.inputs.size();
  const int variables = tables[FB_ESN_MAP].rows, units = tables[FB_ESN_INPUT].rows;
  const TableShape shapes[] = {{"esn_map", variables, z_size + 1},
                               {"esn_input", units, z_size + 1},
                               {"esn_links", units, links.cols / 2 * 2},
                               {"esn_dynamics", 1, FB_ESN_SETTINGS},
                               {"esn_terms", terms.rows, terms.cols},
                               {"esn_readout", m, terms.rows},
                               {"esn_limits", m, 4}};
  RETURN_IF_ERROR(CheckTables(tables, shapes));
  const std::vector<double>& dynamics = tables[FB_ESN_DYNAMICS].values;
  if (!Indexes(links, 2, units) || !Indexes(terms, 1, 1 + variables + units) ||
      std::abs(dynamics[FB_ESN_SUBSTEPS]) > kMostSubsteps ||
      std::abs(dynamics[FB_ESN_WASHOUT]) > kLongestWashout) {
    return absl::InvalidArgumentError("its reservoir is not valid");
  }
  return fb_esn_size(ViewTables(tables).data());
}

// The table's first two columns are limits inside those of the policy's inputs.
absl::Status CheckLimits(const Policy& policy, const Table& table) {
  for (int i = 0; i < table.rows; ++i) {
    const double *limits = &table.values[i * table.cols], min = policy.signature.inputs[i].min;
    if (limits[0] < min || limits[1] < limits[0] || limits[1] > policy.signature.inputs[i].max) {
      return absl::InvalidArgumentError("its limits are not those of its inputs");
    }
  }
  return absl::OkStatus();
}

// For the paper's problem, with the plant's state taking the first `states` entries of Z.
absl::StatusOr<int> TrackingSize(const Policy& policy, int first, int states) {
  const int p = policy.signature.outputs.size();
  if (policy.tracks.size() != p) return absl::InvalidArgumentError("it does not track every state");
  ASSIGN_OR_RETURN(const int size, NetworkSize(policy, first, states + p));
  RETURN_IF_ERROR(CheckLimits(policy, policy.tables.back()));
  return size;
}

absl::StatusOr<int> MeasuredSize(const Policy& policy) {
  return TrackingSize(policy, 0, policy.signature.outputs.size());
}

absl::StatusOr<int> ObservedSize(const Policy& policy) {
  RETURN_IF_ERROR(CheckObserverTables(policy, int{FB_OBSERVER_TABLES} + FB_ESN_TABLES));
  ASSIGN_OR_RETURN(const int size,
                   TrackingSize(policy, FB_OBSERVER_TABLES, policy.tables[FB_TWIN_F].rows));
  return size + fb_observer_size(ViewTables(policy.tables).data());
}

absl::StatusOr<int> ServoSize(const Policy& policy) {
  RETURN_IF_ERROR(CheckObserverTables(policy, int{FB_SERVO_NETWORK} + FB_ESN_TABLES));
  const std::span tables(policy.tables);
  const int n = tables[FB_TWIN_F].rows, m = policy.signature.inputs.size();
  const int p = policy.signature.outputs.size(), t = policy.tracks.size();
  const TableShape shapes[] = {
      {"servo_inputs", m, 2}, {"servo_tracks", t, 2}, {"servo_fit", 3, policy.preview + 3}};
  RETURN_IF_ERROR(CheckTables(tables.subspan(FB_SERVO_INPUTS, std::size(shapes)), shapes));
  RETURN_IF_ERROR(CheckLimits(policy, tables[FB_SERVO_INPUTS]));
  RETURN_IF_ERROR(CheckTrackTable(policy, tables[FB_SERVO_TRACKS]));
  ASSIGN_OR_RETURN(const int size, NetworkSize(policy, FB_SERVO_NETWORK, 2 * n + m + 4 * t));
  return size + fb_observer_size(ViewTables(tables).data()) + p + policy.preview + 3 +
         fb_preview_size(t);
}

}  // namespace

extern const Kernel kEsnKernel = {"esn", MeasuredSize, fb_esn_step};
extern const Kernel kEsnObservedKernel = {"esn_observed", ObservedSize, fb_esn_observed_step};
extern const Kernel kEsnServoKernel = {"esn_servo", ServoSize, fb_esn_servo_step};

}  // namespace flyball
