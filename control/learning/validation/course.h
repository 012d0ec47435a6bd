#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "control/learning/validation/trial.h"
#include "control/rig/report.h"

namespace flyball {

// The trials that a controller must pass on one twin. Each kind of task has a course of its own.
// Every trial is made of holds of `hold` samples. Refers to the rig and the twin, which must
// outlive it.
class Course {
 public:
  virtual ~Course() = default;

  const Rig& rig() const { return rig_; }
  const TwinModel& model() const { return model_; }
  std::uint64_t seed() const { return seed_; }

  // The whole task, and the small part of it on which margins are found.
  virtual Scenario Tour(int hold) const = 0;
  virtual Scenario Nudge(int hold) const = 0;
  // How well a controller that made this tour does the task. The names start with `name`.
  virtual std::vector<Figure> Figures(const std::string& /*name*/, Controller& /*controller*/,
                                      const Trace& /*tour*/, int /*hold*/) const {
    return {};
  }

  Trace Run(Controller& controller, const Scenario& scenario) const {
    return RunTrial(controller, rig_, model_, scenario);
  }

  // The shortest hold in which the controller completes the tour, or the longest that is tried.
  // They start from the rig's time scale.
  int FindHold(Controller& controller) const;

  // What went wrong, such as "level leaves its limits", or nothing: on the tour, or with a mismatch
  // on the nudge. A slow controller gets a second try with longer holds.
  std::optional<std::string> Attempt(Controller& controller, int hold,
                                     std::optional<Mismatch> mismatch = {}) const;

 protected:
  // Of an input's span: what a point of rest keeps free for control.
  static constexpr double kReserve = 0.08;

  Course(const Rig& rig, const Twin& twin, std::uint64_t seed)
      : rig_(rig), model_(twin), seed_(seed), slowness_(model_.Slowness(rig)) {}

  // Whether track j ends each hold as the task wants, to within a share `tolerance`.
  virtual bool Settles(const Trace& trace, int j, int hold, double tolerance) const = 0;

  const Rig& rig_;
  const TwinModel model_;
  const std::uint64_t seed_;

 private:
  std::optional<std::string> Fault(const Trace& trace, int hold, double tolerance) const;

  const double slowness_;
};

// The course of the rig's kind of task.
std::unique_ptr<Course> CourseFor(const Rig& rig, const Twin& twin, std::uint64_t seed);

// The standard deviation.
inline double Spread(const Vector& values) {
  return std::sqrt((values.array() - values.mean()).square().mean());
}

inline Vector Alternating(int size, double first, double second) {
  return Vector::NullaryExpr(size, [=](Eigen::Index i) { return i % 2 == 0 ? first : second; });
}

}  // namespace flyball
