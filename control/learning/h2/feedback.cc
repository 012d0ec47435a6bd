#include "control/learning/h2/feedback.h"

#include "control/rig/actuator.h"
#include "control/runtime/kernels/neural_h2_feedback.h"
#include "control/runtime/kernels/neural_h2_task.h"

namespace flyball {
namespace {

Matrix Limits(const Rig& rig) {
  Matrix limits(rig.inputs.size(), 3);
  for (int i = 0; const Input& input : rig.inputs) {
    limits.row(i++) << input.min, input.max, Actuator(input, rig.period_s).max_move();
  }
  return limits;
}

// A column per feature: its starting weight, and its bounds.
Matrix Theta(const FeedbackDesign& design) {
  const int n = design.Q.size(), units = design.critic.units;
  Matrix theta(3, n * (n + 1) / 2 + units);
  int k = 0;
  for (int i = 0; i < n; ++i) {
    theta.col(k++) << design.theta, design.least, design.most;
    for (int j = i + 1; j < n; ++j) theta.col(k++) << 0, -design.slack / n, design.slack / n;
  }
  while (k < theta.cols()) theta.col(k++) << 0, 0, design.slack / (2 * units);
  return theta;
}

// Random directions, with lengths from 1 to 3.
Matrix Units(int count, int n, Random& random) {
  Matrix units(count, n);
  for (int j = 0; j < count; ++j) {
    for (double& value : units.row(j)) value = random.Normal();
    units.row(j) *= random.Uniform(1, 3) / units.row(j).norm();
  }
  return units;
}

}  // namespace

CriticSettings ReadCriticSettings(Options& options, double default_gamma) {
  CriticSettings critic;
  critic.acts = options.Choice("feedback", {"lqr", "critic"}) == "critic";
  critic.gamma = options.Number("gamma", default_gamma, 0.01, 0.99999);
  critic.alpha = options.Number("alpha", critic.alpha, 0, 4);
  const std::string basis = options.Choice("basis", {"quadratic", "network", "quartic"});
  critic.quartic = basis == "quartic";
  if (basis != "quadratic") critic.units = options.Integer("critic_units", 8, 1, 200);
  return critic;
}

void AppendTaskAndFeedback(const Rig& rig, const FeedbackDesign& design, Random& random,
                           std::vector<Table>& tables) {
  const CriticSettings& critic = design.critic;
  const int task = tables.size(), feedback = task + FB_TASK_TABLES;
  Put(tables, FB_TASK_LIMITS, Limits(rig), task);
  Put(tables, FB_TASK_SHAPE, Matrix{{1.0 * rig.task.tracks.size(), 1.0 * rig.task.preview}}, task);
  Put(tables, FB_LQR_Q, design.Q.transpose(), feedback);
  Put(tables, FB_LQR_R, design.R.transpose(), feedback);
  Put(tables, FB_LQR_DISCOUNT, Matrix{{design.discount}}, feedback);
  Put(tables, FB_LQR_P, design.P, feedback);
  Put(tables, FB_CRITIC_SETTINGS,
      Matrix{{1.0 * critic.acts, critic.gamma, critic.alpha, 1.0 * critic.quartic,
              1.0 * design.follows}},
      feedback);
  Put(tables, FB_CRITIC_UNITS, Units(critic.units, design.Q.size(), random), feedback);
  Put(tables, FB_CRITIC_THETA, Theta(design), feedback);
}

}  // namespace flyball
