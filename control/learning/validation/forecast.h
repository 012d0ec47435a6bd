// What a policy can be expected to do on the rig, in an engineer's figures.
#pragma once

#include <span>
#include <string>

#include "absl/status/status.h"
#include "control/learning/context.h"
#include "control/learning/validation/course.h"
#include "control/rig/report.h"
#include "control/runtime/policy.h"

namespace flyball {

struct Contender {
  std::string name;  // Starts the names of its figures.
  const Policy* policy;
};

// Samples from the start of a hold until every error stays within 5 % of its step.
int SettlingSamples(const Trace& trace, int start, int hold);

// Adds each contender's errors, settling time, overshoot, effort and margins on the course to the
// report, with a plot of their tours. The first contender is the policy in question.
absl::Status Forecast(std::span<const Contender> contenders, const Course& course, int hold,
                      const Context& context, Report& report);

}  // namespace flyball
