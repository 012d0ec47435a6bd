#include "control/learning/design/caution.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "control/learning/validation/verdict.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

// The steps by which a controller is made gentler until it passes validation.
struct Caution {
  double haste;
  double move_factor;
};
constexpr Caution kCautions[] = {{1, 1},     {0.55, 1},   {0.3, 1},   {0.2, 10},
                                 {0.1, 100}, {0.03, 1e3}, {0.01, 1e4}};

}  // namespace

absl::StatusOr<Policy> Boldest(Problem& problem, const Designer& design) {
  ASSIGN_OR_RETURN(const Identification* identification, problem.Identified());
  const Course course(problem.rig, identification->twin, problem.seed);
  std::optional<Policy> first;
  for (const Caution& caution : kCautions) {
    const double asked = problem.rig.task.move_weight;
    const double move_weight =
        caution.move_factor > 1 ? caution.move_factor * std::max(asked, 1e-3) : asked;
    ASSIGN_OR_RETURN(Policy policy,
                     design(course, {.move_weight = move_weight, .haste = caution.haste}));
    ASSIGN_OR_RETURN(const Judgement judgement,
                     Judge(policy, problem.rig, *identification, problem.seed, problem.context));
    if (judgement.verdict.accepted) {
      if (first) {
        problem.report.notes.push_back(absl::StrFormat(
            "The controller was made gentler (move weight %g, load estimate at %g of its usual "
            "pace), because otherwise %s",
            move_weight, caution.haste, problem.judgement->verdict.reason));
      }
      problem.judgement = judgement;
      return policy;
    }
    if (first) continue;
    first = std::move(policy);
    problem.judgement = judgement;
  }
  return *std::move(first);
}

}  // namespace flyball
