#include "control/learning/h2/guarantees.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "absl/strings/str_cat.h"
#include "control/learning/h2/excitation.h"
#include "control/learning/validation/setpoint_course.h"
#include "control/runtime/kernels/neural_h2.h"
#include "control/runtime/kernels/neural_h2_paper.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

constexpr int kLongestReplay = 5000;
constexpr int kMostFeatures = 300;  // Of a critic whose excitation is measured.
constexpr int kPlottedPoints = 500;
constexpr int kPlottedWeights = 10;

using Values = Eigen::Map<const Vector>;
using Rows = Eigen::Map<const RowMatrix>;

// Shows the probe the longest segment under a constant reference. The first quarter lets the
// identifier settle. Returns d = e⁺ − Ae − BU₂ for each later sample.
Matrix Replay(const Study& study, Controller& probe, const fb_feedback& feedback,
              const std::function<void(bool settled)>& watch) {
  const Segment& segment =
      *std::ranges::max_element(study.segments, {}, [](const Segment& s) { return s.y.cols(); });
  const int samples = std::min<int>(segment.y.cols(), kLongestReplay), settled = samples / 4 + 1;
  const int n = feedback.lqr.n, m = feedback.lqr.m;
  std::vector<double> reference, command(m);
  for (int k = 0; k <= probe.preview(); ++k) {
    for (const Track& track : study.rig.task.tracks)
      reference.push_back(track.min + track.span() / 2);
  }
  Matrix d(n, samples), A, B;
  probe.Reset();
  for (int k = 0; k < samples; ++k) {
    A = Rows(feedback.lqr.A, n, n);
    B = Rows(feedback.lqr.B, n, m);
    probe.Step({{segment.y.col(k).data(), study.rig.outputs.size()},
                {segment.u.col(std::max(k - 1, 0)).data(), command.size()},
                reference},
               command);
    d.col(k) = Values(feedback.reached, n) - Product(A, Values(feedback.left, n)) -
               Product(B, Values(feedback.spent, m));
    watch(k >= settled);
  }
  return d.rightCols(samples - settled);
}

Plot WeightsPlot(const Matrix& theta, double period_s) {
  Plot plot{"The critic's weights during steps on the twin", "Time (s)", "Weight"};
  const int stride = theta.cols() / kPlottedPoints + 1;
  for (int k = 0; k < theta.cols(); k += stride) plot.x.push_back(k * period_s);
  for (int i = 0; i < std::min<int>(theta.rows(), kPlottedWeights); ++i) {
    plot.series.push_back({absl::StrCat("θ", i + 1)});
    for (int k = 0; k < theta.cols(); k += stride) plot.series.back().y.push_back(theta(i, k));
  }
  return plot;
}

// Definition 1 and Theorem 4. Leaves the probe where the tour ends, in the middle of the range.
void ReportCritic(const Study& study, const Twin& twin, Controller& probe,
                  const fb_feedback& feedback, Report& report) {
  const SetpointCourse course(study.rig, twin, study.seed);
  const int hold = course.FindHold(probe);
  Scenario tour = course.Tour(hold);
  const int samples = tour.references.cols();
  const int features = feedback.features <= kMostFeatures ? feedback.features : 0;
  Matrix q = Matrix::Zero(features, samples), theta(features, samples);
  Vector costs = Vector::Zero(samples);
  tour.watch = [&](int k, const Observation&, const Vector&) {
    theta.col(k) = Values(feedback.theta, features);
    if (k == 0 || features == 0) return;
    fb_critic_follow(&feedback);
    costs[k] = fb_critic_observe(&feedback);
    q.col(k) = Values(feedback.q, features);
  };
  if (course.Run(probe, tour).escaped || features == 0 || !q.allFinite()) return;

  const Excitation excitation = MeasureExcitation(q, 2 * hold);
  const double residual = LargestResidual(q, costs);
  report.figures.insert(report.figures.end(), {{"h2.excitation.beta1", excitation.beta1},
                                               {"h2.excitation.beta2", excitation.beta2},
                                               {"h2.excitation.window", 2.0 * hold, "samples"},
                                               {"h2.theorem4.residual", residual}});
  const bool acts = fb_critic_setting(&feedback, FB_CRITIC_ACTS) != 0;
  if (excitation.beta1 > 0) {
    report.figures.push_back(
        {"h2.theorem4.weight_error_bound",
         WeightErrorBound(excitation, residual, fb_critic_setting(&feedback, FB_CRITIC_GAMMA),
                          fb_critic_setting(&feedback, FB_CRITIC_ALPHA))});
  } else {
    report.notes.emplace_back(
        "Setpoint steps do not excite every weight of the critic, so Theorem 4 gives no bound.");
  }
  if (acts) report.plots.push_back(WeightsPlot(theta, study.rig.period_s));
}

double LargestNorm(const Matrix& columns) {
  return columns.size() > 0 ? columns.colwise().norm().maxCoeff() : 0;
}

// The most that disturbances from among the columns of d can add up to in the last `tracks` errors
// of e⁺ = closed·e + d: Σₖ max ‖[0 I]·closedᵏ·d‖. Nothing if that sum does not converge.
std::optional<double> ReachableError(const Matrix& closed, const Matrix& d, int tracks) {
  Matrix seen = Matrix::Identity(closed.rows(), closed.rows()).bottomRows(tracks);
  double sum = 0;
  for (int k = 0; k < 3000; ++k, seen = Product(seen, closed)) {
    const double term = LargestNorm(Product(seen, d));
    sum += term;
    if (seen.norm() < 1e-3 && term <= 1e-6 * sum) return sum;
  }
  return std::nullopt;
}

}  // namespace

Outcome<Design> WithPaperGuarantees(const Policy& policy, const PaperSettings& s,
                                    const Study& study, const Twin& twin) {
  ASSIGN_OR_RETURN(const auto probe, PolicyController::Create(policy));
  const fb_paper paper = probe->Inspect<fb_paper_bind>();
  double kappa = 0, xi = 0;
  Vector miss = Vector::Zero(paper.n);
  const double d = LargestNorm(Replay(study, *probe, paper.feedback, [&](bool settled) {
    kappa = std::max(kappa, *paper.kappa);
    if (settled) xi = std::max(xi, (Values(paper.miss, paper.n) - s.A * miss).norm());
    miss = Values(paper.miss, paper.n);
  }));

  // The constants in the proof of Theorem 1.
  const double P = s.P(), Pc = paper.feedback.lqr.P[0];
  const double Xi = s.Q - 1 / (s.beta * s.beta) - s.eta * kappa / (1 + kappa), Pi = P * P - 2 * P;
  const double Upsilon = s.Qc + 1 / (s.Rc + Pc) - std::pow(s.A * Pc / (s.Rc + Pc), 2);
  const double Omega = Pc + Pc * Pc;
  Report report;
  report.figures.insert(report.figures.end(), {{"h2.P", P},
                                               {"h2.Pc", Pc},
                                               {"h2.theorem2.kappa", kappa},
                                               {"h2.theorem2.modelling_error", xi},
                                               {"h2.theorem2.disturbance", d}});
  if (Xi > 0 && Pi > 0 && Upsilon > 0) {
    report.figures.push_back({"h2.theorem2.identification_bound", std::sqrt(Pi / Xi) * xi});
    report.figures.push_back({"h2.theorem2.tracking_bound", std::sqrt(Omega / Upsilon) * d});
  } else {
    report.notes.emplace_back("Theorem 2 gives no bounds, as Ξ, Π and Υ are not all positive.");
  }
  if (!(-1 / s.beta < s.A && s.A < 0)) {
    report.notes.emplace_back("A lies outside (−1/β, 0), against the paper's Assumption 2.");
  }
  ReportCritic(study, twin, *probe, paper.feedback, report);
  return Design{policy, std::move(report)};
}

Outcome<Design> WithPracticalGuarantees(const Policy& policy, const Study& study,
                                        const Twin& twin) {
  ASSIGN_OR_RETURN(const auto probe, PolicyController::Create(policy));
  const fb_h2 h2 = probe->Inspect<fb_h2_bind>();
  Report report;
  ReportCritic(study, twin, *probe, h2.feedback, report);
  const Matrix closed = Rows(h2.feedback.lqr.closed, h2.nz, h2.nz);

  const fb_observer& observer = h2.identifier.observer;
  Vector miss = Vector::Zero(observer.p);
  const Matrix d = Replay(study, *probe, h2.feedback, [&](bool settled) {
    if (settled) miss = miss.cwiseMax(Values(observer.innovation, observer.p).cwiseAbs());
  });
  const TwinModel model(twin);
  for (int i = 0; const Output& output : study.rig.outputs) {
    report.figures.push_back({absl::StrCat("h2.theorem2.", output.name, ".identification_error"),
                              miss[i] * model.OutputScale(i), output.unit});
    ++i;
  }
  if (const std::optional<double> bound = ReachableError(closed, d, h2.identifier.tracks)) {
    report.figures.push_back({"h2.theorem2.tracking_bound", 100 * *bound, "% of the range"});
  } else {
    report.notes.emplace_back(
        "Theorem 2 gives no bound on the tracking error, since some part of it does not decay.");
  }
  return Design{policy, std::move(report)};
}

}  // namespace flyball
