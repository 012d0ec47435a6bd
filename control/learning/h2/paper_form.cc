#include "control/learning/h2/paper_form.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "control/runtime/kernels/neural_h2_paper.h"

namespace flyball {
namespace {

bool TracksEveryOutputInOrder(const Rig& rig) {
  for (int j = 0; j < rig.outputs.size(); ++j) {
    if (j == rig.task.tracks.size() || rig.task.tracks[j].output != j) return false;
  }
  return true;
}

Matrix RandomWeights(int rows, int cols, Random& random) {
  return RowMatrix(RowMatrix::NullaryExpr(rows, cols, [&] { return random.Uniform(); }));
}

}  // namespace

double PaperSettings::P() const {
  const double share = 1 - A * A - std::pow(1 / beta + A, 2);
  return share > 0 ? Q / share : 0;
}

absl::StatusOr<PaperSettings> ReadPaperSettings(Options& options) {
  PaperSettings s;
  s.A = options.Number("A", s.A, -1, 1);
  s.beta = options.Number("beta", s.beta, 1, 1e6);
  s.Q = options.Number("Q", s.Q, 1e-6, 1e6);
  s.Qc = options.Number("Qc", s.Qc, 1e-6, 1e6);
  s.Rc = options.Number("Rc", s.Rc, 1e-6, 1e6);
  s.Pc = options.Number("Pc", s.Pc, 0, 1e6);
  s.eta = options.Number("eta", s.eta, 0, 1);
  s.theta = options.Number("theta", s.theta, 0, 1e6);
  s.units = options.Integer("units", s.units, 1, 1000);
  s.as_printed = options.Choice("law", {"repaired", "printed"}) == "printed";
  s.critic = ReadCriticSettings(options, 0.9);
  if (s.P() <= 0) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "With A=%g and beta=%g the identifier's Lyapunov equation has no positive solution. Choose "
        "them so that A² + (1/beta + A)² < 1.",
        s.A, s.beta));
  }
  return s;
}

Outcome<Policy> PaperForm(const Rig& rig, const PaperSettings& settings, std::uint64_t seed) {
  const int n = rig.outputs.size(), m = rig.inputs.size();
  if (!TracksEveryOutputInOrder(rig) || m > n) {
    return Refusal{
        "the paper's form takes the outputs as the state, so it must track all of them, in the rig "
        "file's order, with at most one input for each. Leave out form=paper."};
  }

  Random random(seed);
  Policy policy = PolicyFor(rig, "neural_h2_paper");
  AppendTaskAndFeedback(rig,
                        {.Q = Vector::Constant(n, settings.Qc),
                         .R = Vector::Constant(m, settings.Rc),
                         .P = settings.Pc * Matrix::Identity(n, n),
                         .critic = settings.critic,
                         .theta = settings.theta},
                        random, policy.tables);
  Put(policy.tables, FB_PAPER_SETTINGS,
      Matrix{{settings.A, settings.beta, settings.P(), settings.eta, 1.0 * settings.as_printed}});
  Put(policy.tables, FB_PAPER_W1, RandomWeights(n, settings.units, random));
  Put(policy.tables, FB_PAPER_W2, RandomWeights(settings.units, n, random));
  return policy;
}

}  // namespace flyball
