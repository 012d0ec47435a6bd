// Describes both forms of neural H2 control.
#include "control/runtime/kernels/neural_h2.h"

#include <algorithm>

#include "control/rig/status.h"
#include "control/runtime/kernel.h"
#include "control/runtime/kernel_checks.h"
#include "control/runtime/kernels/neural_h2_paper.h"

namespace flyball {
namespace {

constexpr int kLargest = 10'000;  // Of any size that only a table's shape gives.

int Bounded(int size) { return std::clamp(size, 0, kLargest); }

// The task's tables, followed by those of a feedback on n errors.
absl::Status CheckTaskAndFeedback(const Policy& policy, int first, int n) {
  const auto tables = std::span(policy.tables).subspan(first, +FB_TASK_TABLES + FB_FEEDBACK_TABLES);
  const auto feedback = tables.subspan(FB_TASK_TABLES);
  const int m = policy.signature.inputs.size();

  const int units = Bounded(feedback[FB_CRITIC_UNITS].rows);
  const TableShape shapes[] = {{"task_limits", m, 3},
                               {"task_shape", 1, 2},
                               {"lqr_Q", 1, n},
                               {"lqr_R", 1, m},
                               {"lqr_discount", 1, 1},
                               {"lqr_P", n, n},
                               {"critic_settings", 1, FB_CRITIC_SETTING_COUNT},
                               {"critic_units", units, n},
                               {"critic_theta", 3, n * (n + 1) / 2 + units}};
  RETURN_IF_ERROR(CheckTables(tables, shapes));
  const std::vector<double>& shape = tables[FB_TASK_SHAPE].values;
  if (shape[0] != policy.tracks.size() || shape[1] != policy.preview) {
    return absl::InvalidArgumentError("its references do not match its task");
  }
  return absl::OkStatus();
}

absl::StatusOr<int> PracticalSize(const Policy& policy) {
  const std::span tables(policy.tables);
  const int m = policy.signature.inputs.size(), t = policy.tracks.size();
  const int units = tables.size() == FB_H2_TABLES ? Bounded(tables[FB_IDENTIFIER_UNITS].rows) : 0;
  const int features = 2 * (1 + t) + units;
  if (m * features > FB_IDENTIFIER_MAX_WEIGHTS) {
    return absl::InvalidArgumentError("it adapts too many weights");
  }
  RETURN_IF_ERROR(CheckObserverTables(policy, FB_H2_TABLES, m * features));
  const TableShape shapes[] = {{"identifier_tracks", t, FB_TRACK_COLUMNS},
                               {"identifier_units", units, t + 1},
                               {"identifier_W", m, features},
                               {"identifier_bounds", 2, features},
                               {"identifier_usual_B", m, tables[FB_TWIN_F].rows}};
  RETURN_IF_ERROR(CheckTables(tables.subspan(FB_OBSERVER_TABLES, std::size(shapes)), shapes));
  RETURN_IF_ERROR(CheckTrackTable(policy, tables[FB_IDENTIFIER_TRACKS]));
  RETURN_IF_ERROR(CheckTaskAndFeedback(policy, FB_H2_TASK, tables[FB_TWIN_F].rows + t));
  RETURN_IF_ERROR(CheckTables(tables.last(1), {{{"feedforward_horizon", 1, 1}}}));
  if (const double horizon = tables.back().values[0]; horizon < 1 || horizon > kLargest) {
    return absl::InvalidArgumentError("its horizon is out of range");
  }
  return fb_neural_h2_size(ViewTables(tables).data());
}

absl::StatusOr<int> PaperSize(const Policy& policy) {
  const std::span tables(policy.tables);
  const int n = policy.signature.outputs.size();
  if (tables.size() != FB_PAPER_TABLES || policy.tracks.size() != n ||
      policy.signature.inputs.size() > n) {
    return absl::InvalidArgumentError("its tables or its signals do not fit its kind");
  }
  RETURN_IF_ERROR(CheckTaskAndFeedback(policy, FB_PAPER_TASK, n));
  const int units = Bounded(tables[FB_PAPER_W1].cols);
  const TableShape shapes[] = {{"identifier_settings", 1, FB_PAPER_SETTING_COUNT},
                               {"identifier_W1", n, units},
                               {"identifier_W2", units, n}};
  RETURN_IF_ERROR(CheckTables(tables.subspan(FB_PAPER_SETTINGS), shapes));
  return fb_neural_h2_paper_size(ViewTables(tables).data());
}

void Keep(const double* values, Table& table) {
  std::copy_n(values, table.values.size(), table.values.begin());
}

void KeepCritic(const fb_feedback& feedback, Table& theta) {
  std::copy_n(feedback.theta, feedback.features, theta.values.begin());
}

// The load is kept as the weight of the constant feature.
void KeepPractical(std::span<const double> state, std::vector<Table>& tables) {
  const std::vector<fb_table> views = ViewTables(tables);
  std::vector<double> copy(state.begin(), state.end());
  double* memory = copy.data();
  const fb_h2 c = fb_h2_bind(views.data(), &memory);
  for (int i = 0; i < c.m; ++i) {
    c.identifier.W[i * c.identifier.features] += c.identifier.observer.load[i];
  }
  Keep(c.identifier.W, tables[FB_IDENTIFIER_W]);
  KeepCritic(c.feedback, tables[+FB_H2_FEEDBACK + FB_CRITIC_THETA]);
}

void KeepPaper(std::span<const double> state, std::vector<Table>& tables) {
  const std::vector<fb_table> views = ViewTables(tables);
  std::vector<double> copy(state.begin(), state.end());
  double* memory = copy.data();
  const fb_paper c = fb_paper_bind(views.data(), &memory);
  Keep(c.W1, tables[FB_PAPER_W1]);
  Keep(c.W2, tables[FB_PAPER_W2]);
  Keep(c.feedback.lqr.P, tables[+FB_PAPER_FEEDBACK + FB_LQR_P]);
  KeepCritic(c.feedback, tables[+FB_PAPER_FEEDBACK + FB_CRITIC_THETA]);
}

}  // namespace

extern const Kernel kNeuralH2Kernel = {"neural_h2", PracticalSize, fb_neural_h2_step,
                                       KeepPractical};
extern const Kernel kNeuralH2PaperKernel = {"neural_h2_paper", PaperSize, fb_neural_h2_paper_step,
                                            KeepPaper};

}  // namespace flyball
