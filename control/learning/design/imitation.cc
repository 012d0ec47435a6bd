#include "control/learning/design/imitation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "control/learning/design/policies.h"
#include "control/learning/numerics/parallel.h"
#include "control/learning/numerics/regression.h"
#include "control/rig/random.h"
#include "control/rig/status.h"
#include "control/runtime/kernels/actor.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

constexpr int kLessons = 36;
constexpr int kLessonsAtOnce = 12;
constexpr int kHoldsPerLesson = 6;
constexpr double kEcho = 0.1;  // The ring's weight, which is its spectral radius.
constexpr int kMostFeatures = 1000;
constexpr double kRidge = 1e-4;  // Towards the linear law.

// The normal equations of the readout.
struct Evidence {
  Matrix gram;
  Matrix moves;
};

// Lets the teacher drive while the actor watches, and notes the teacher's moves.
Evidence Lesson(const Policy& teacher, const Policy& actor, const Matrix& blend,
                const Course& course, Scenario scenario) {
  const auto pupil = *PolicyController::Create(actor);
  const fb_actor a = pupil->Inspect<fb_actor_bind>();
  const int n = a.observer.n, m = a.observer.m, samples = scenario.references.cols();
  Matrix features = Matrix::Zero(a.width * blend.rows(), samples), moves = Matrix::Zero(m, samples);
  std::vector<double> unused(m);
  scenario.watch = [&](int k, const Observation& seen, const Vector& taught) {
    pupil->Step(seen, unused);
    for (int i = 0; i < m; ++i) {
      const double u = course.model().NormalInput(i, taught[i]), last = a.observer.ahead[n + i];
      // At a limit, the teacher's move says little about the move that it wanted.
      for (const double further : {u - 1e-6, u + 1e-6}) {
        if (fb_actor_limit(&a, i, further, last) != further) return;
      }
      moves(i, k) = u - last;
    }
    const Vector gates =
        blend.col(0) + blend.rightCols(a.units) * Eigen::Map<const Vector>(a.reservoir, a.units);
    features.col(k).reshaped(a.width, gates.size()) =
        Eigen::Map<const Vector>(a.v, a.width) * gates.transpose();
  };
  course.Run(**PolicyController::Create(teacher), scenario);
  return {Gram(features), ProductTranspose(features, moves)};
}

// Random steps, or announced waves, over the task's range and under a random load.
Scenario RandomScenario(const SetpointCourse& course, int hold, int index, Random random) {
  Scenario scenario = course.Nudge(hold);
  const std::vector<Track>& tracks = course.rig().task.tracks;
  scenario.references.resize(tracks.size(), kHoldsPerLesson * hold);
  scenario.announced = index % 6 != 0;
  scenario.noise_seed = random.Bits();
  scenario.load = Vector::NullaryExpr(scenario.u.size(), [&] { return random.Uniform(-0.1, 0.1); });
  for (int j = 0; j < tracks.size(); ++j) {
    const double slow = hold * random.Uniform(1.5, 6), fast = hold * random.Uniform(0.5, 2);
    const double phase = random.Uniform(), ripple = random.Uniform(0, 0.25);
    double level = 0.5;
    for (int k = 0; k < scenario.references.cols(); ++k) {
      if (k % hold == 0) level = random.Uniform();
      const auto wave = [&](double period) {
        return std::sin(2 * std::numbers::pi * (k / period + phase));
      };
      const double position =
          scenario.announced ? 0.5 + 0.52 * std::lerp(wave(slow), wave(fast), ripple) : level;
      scenario.references(j, k) = tracks[j].min + position * tracks[j].span();
    }
  }
  return scenario;
}

// The actor with a random reservoir, and no readout for it yet.
Policy WithReservoir(Policy actor, int units, Random random) {
  const int nz = actor.tables[FB_TWIN_F].rows + actor.signature.inputs.size();
  Matrix reservoir(units, actor.tables[FB_ACTOR_RESERVOIR].cols);
  for (int j = 0; j < units; ++j) {
    for (int i = 0; i < reservoir.cols(); ++i) {
      reservoir(j, i) = random.Normal() * (i < nz ? 1 / std::sqrt(nz) : 5);
    }
    reservoir.row(j).tail(2) << kEcho, random.Uniform(-1, 1);
  }
  Put(actor.tables, FB_ACTOR_RESERVOIR, reservoir);
  return actor;
}

// The combinations of [1; reservoir] whose gains are fitted. Units overlap so much that a large
// reservoir loses little by being read through a few random sums, and the fit stays small.
Matrix Blend(int units, int width, Random random) {
  const int sums = std::min(units, std::max(1, kMostFeatures / width - 1));
  Matrix blend = Matrix::Identity(1 + sums, 1 + units);
  if (sums < units) {
    for (double& weight : blend.bottomRightCorner(sums, units).reshaped()) weight = random.Normal();
  }
  return blend;
}

// The actor whose readout has the fitted gains, a column per input, on the blended units.
Policy WithReadout(Policy actor, const Matrix& gains, const Matrix& blend) {
  const int width = gains.rows() / blend.rows();
  Matrix readout(gains.cols(), width * blend.cols());
  for (int i = 0; i < readout.rows(); ++i) {
    readout.row(i) = Product(gains.col(i).reshaped(width, blend.rows()), blend).reshaped();
  }
  Put(actor.tables, FB_ACTOR_READOUT, readout);
  return actor;
}

}  // namespace

absl::StatusOr<Policy> Imitate(const Policy& teacher, const SetpointCourse& course, int hold,
                               int units, const Context& context) {
  const std::uint64_t seed = course.seed();
  const Matrix linear = ToMatrix(teacher.tables[FB_ACTOR_READOUT]).transpose();
  const Matrix blend = Blend(units, linear.rows(), Random(seed, 1 + kLessons));
  Matrix prior = Matrix::Zero(linear.rows() * blend.rows(), linear.cols());
  prior.topRows(linear.rows()) = linear;
  Policy untaught = WithReadout(WithReservoir(ActorOf(teacher), units, Random(seed)), prior, blend);

  Evidence all{Matrix::Zero(prior.rows(), prior.rows()), Matrix::Zero(prior.rows(), prior.cols())};
  for (int done = 0; done < kLessons; done += kLessonsAtOnce) {
    RETURN_IF_ERROR(context.Checkpoint("training the actor", 1.0 * done / kLessons));
    std::vector<Evidence> lessons(kLessonsAtOnce);
    ParallelFor(context, kLessonsAtOnce, [&](int i) {
      const Scenario scenario = RandomScenario(course, hold, i, Random(seed, 1 + done + i));
      lessons[i] = Lesson(teacher, untaught, blend, course, scenario);
    });
    for (const Evidence& lesson : lessons) {
      all.gram += lesson.gram;
      all.moves += lesson.moves;
    }
  }
  const std::optional<Matrix> change = SolveRidge(all.gram, all.moves - Product(all.gram, prior),
                                                  Vector::Constant(prior.rows(), kRidge));
  if (!change) return untaught;
  Policy taught = WithReadout(untaught, prior + *change, blend);
  const auto score = [&](const Policy& policy) {
    return course.Score(**PolicyController::Create(policy), hold);
  };
  return score(taught) < score(untaught) ? taught : untaught;
}

}  // namespace flyball
