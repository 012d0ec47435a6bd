#include "control/learning/design/imitation.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "control/learning/numerics/parallel.h"
#include "control/rig/random.h"
#include "control/rig/status.h"
#include "control/runtime/kernels/actor.h"
#include "control/runtime/policy_controller.h"

namespace flyball {
namespace {

constexpr int kRounds = 3;
constexpr int kLessonsPerRound = 12;
constexpr int kHoldsPerLesson = 6;
constexpr double kEcho = 0.1;  // The ring's weight, which is its spectral radius.
// Errors beyond this share of the range count for less: fine tracking is the harder part.
constexpr double kFineError = 0.01;
constexpr int kMostFeatures = 1000;
constexpr std::array kRidges = {1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7};

// The normal equations of the readout.
struct Evidence {
  Matrix gram;
  Matrix moves;
};

// Runs teacher and actor side by side, lets one of them drive, and notes what the teacher would do.
class Lesson final : public Controller {
 public:
  Lesson(const Policy& teacher, const Policy& actor, const Matrix& blend, bool actor_drives,
         int samples)
      : teacher_(*PolicyController::Create(teacher)),
        actor_(*PolicyController::Create(actor)),
        view_(actor_->Inspect(fb_actor_bind)),
        blend_(blend),
        taught_(actor.signature.inputs.size()),
        actor_drives_(actor_drives),
        features_(view_.width * blend.rows(), samples),
        moves_(taught_.size(), samples) {}

  void Reset() noexcept override {}
  int preview() const noexcept override { return teacher_->preview(); }

  void Step(const Observation& seen, std::span<double> command) noexcept override {
    actor_->Step(seen, command);
    teacher_->Step(seen, taught_);
    if (!actor_drives_) std::ranges::copy(taught_, command.begin());
    Note();
  }

  Evidence evidence() const {
    return {Gram(features_.leftCols(count_)),
            ProductTranspose(features_.leftCols(count_), moves_.leftCols(count_))};
  }

 private:
  void Note() {
    const fb_actor& a = view_;
    const int n = a.observer.n;
    const Eigen::Map<const Vector> v(a.v, a.width);
    const double weight = 1 / std::hypot(kFineError, v.segment(n, a.tracks).norm());
    for (int i = 0; i < taught_.size(); ++i) {
      const double u = fb_normalise(a.observer.tables + FB_TWIN_U_SCALE, i, taught_[i]);
      const double last = a.observer.ahead[n + i];
      // At a limit, the teacher's move says little about the move that it wanted.
      for (const double further : {u - 1e-6, u + 1e-6}) {
        if (fb_actor_limit(&a, i, further, last) != further) return;
      }
      moves_(i, count_) = weight * (u - last);
    }
    const Vector gates =
        blend_.col(0) + blend_.rightCols(a.units) * Eigen::Map<const Vector>(a.reservoir, a.units);
    features_.col(count_++).reshaped(a.width, gates.size()) = weight * v * gates.transpose();
  }

  std::unique_ptr<PolicyController> teacher_, actor_;
  const fb_actor view_;
  const Matrix& blend_;
  std::vector<double> taught_;
  bool actor_drives_;
  Matrix features_, moves_;
  int count_ = 0;
};

// Random steps, ramps or waves over the task's range, announced or not, under a random load.
Scenario RandomScenario(const Course& course, int hold, int index, Random random) {
  Scenario scenario = course.Nudge(hold);
  const std::vector<Track>& tracks = course.rig().task.tracks;
  scenario.references.resize(tracks.size(), kHoldsPerLesson * hold);
  scenario.announced = index % 6 != 0;
  scenario.noise_seed = random.Bits();
  scenario.load = Vector::NullaryExpr(scenario.u.size(), [&] { return random.Uniform(-0.1, 0.1); });
  for (int j = 0; j < tracks.size(); ++j) {
    const double slow = hold * random.Uniform(1.5, 6), fast = hold * random.Uniform(0.5, 2);
    const double phase = random.Uniform(), ripple = random.Uniform(0, 0.25);
    double from = 0.5, to = 0.5;
    for (int k = 0; k < scenario.references.cols(); ++k) {
      if (k % hold == 0) from = std::exchange(to, random.Uniform());
      const auto wave = [&](double period) {
        return std::sin(2 * std::numbers::pi * (k / period + phase));
      };
      const double position = index % 6 == 0 ? to
                              : index % 6 == 1
                                  ? std::lerp(from, to, 1.0 * (k % hold) / hold)
                                  : 0.5 + 0.52 * std::lerp(wave(slow), wave(fast), ripple);
      scenario.references(j, k) = tracks[j].min + position * tracks[j].span();
    }
  }
  return scenario;
}

// The teacher's actor with a random reservoir, and no readout for it yet.
Policy WithReservoir(Policy actor, int units, Random random) {
  actor.kernel = "actor";
  actor.tables.resize(FB_ACTOR_TABLES);
  const int nz = actor.tables[FB_TWIN_F].rows + actor.signature.inputs.size();
  Matrix reservoir(units, actor.tables[FB_ACTOR_RESERVOIR].cols);
  for (int j = 0; j < units; ++j) {
    for (int i = 0; i < reservoir.cols(); ++i) {
      reservoir(j, i) = random.Normal() * (i < nz ? 1 / std::sqrt(nz) : 5);
    }
    reservoir.row(j).tail(2) << kEcho, random.Uniform(-1, 1);
  }
  actor.tables[FB_ACTOR_RESERVOIR] = ToTable("actor_reservoir", reservoir);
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
  actor.tables[FB_ACTOR_READOUT] = ToTable("actor_readout", readout);
  return actor;
}

}  // namespace

absl::StatusOr<Policy> Imitate(const Policy& teacher, const SetpointCourse& course, int hold,
                               int units, const Context& context) {
  const std::uint64_t seed = course.seed();
  const Matrix linear = ToMatrix(teacher.tables[FB_ACTOR_READOUT]).transpose();
  const Matrix blend = Blend(units, linear.rows(), Random(seed, 1 + kRounds * kLessonsPerRound));
  Matrix prior = Matrix::Zero(linear.rows() * blend.rows(), linear.cols());
  prior.topRows(linear.rows()) = linear;
  Evidence all{Matrix::Zero(prior.rows(), prior.rows()), Matrix::Zero(prior.rows(), prior.cols())};
  const auto score = [&](const Policy& policy) {
    return course.Score(**PolicyController::Create(policy), hold);
  };
  Policy best = WithReadout(WithReservoir(teacher, units, Random(seed)), prior, blend);
  double best_score = score(best);

  for (int round = 0; round < kRounds; ++round) {
    RETURN_IF_ERROR(context.Checkpoint("training the actor", 1.0 * round / kRounds));
    std::vector<Evidence> lessons(kLessonsPerRound);
    ParallelFor(context, kLessonsPerRound, [&](int i) {
      const Scenario scenario =
          RandomScenario(course, hold, i, Random(seed, 1 + round * kLessonsPerRound + i));
      Lesson lesson(teacher, best, blend, round > 0, scenario.references.cols());
      course.Run(lesson, scenario);
      lessons[i] = lesson.evidence();
    });
    for (const Evidence& lesson : lessons) {
      all.gram += lesson.gram;
      all.moves += lesson.moves;
    }
    // Ridge regression towards the linear law, as weak as closed-loop trials allow.
    const Matrix unexplained = all.moves - Product(all.gram, prior);
    std::vector<Policy> candidates(kRidges.size());
    std::vector<double> scores(kRidges.size(), INFINITY);
    ParallelFor(context, kRidges.size(), [&](int i) {
      Matrix gram = all.gram;
      gram.diagonal() = (1 + kRidges[i]) * gram.diagonal().array() + 1e-12;
      const std::optional<Matrix> change = SolvePositive(std::move(gram), unexplained);
      if (!change) return;
      candidates[i] = WithReadout(best, prior + *change, blend);
      scores[i] = score(candidates[i]);
    });
    if (const auto least = std::ranges::min_element(scores); *least < best_score) {
      best_score = *least;
      best = std::move(candidates[least - scores.begin()]);
    }
  }
  return best;
}

}  // namespace flyball
