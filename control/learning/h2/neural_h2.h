// Neural H2 control (Perrusquía and Yu): an identifier that adapts as the rig runs, a feedforward
// that cancels it, and feedback from a Lyapunov recursion or a temporal-difference critic.
#pragma once

#include "absl/status/statusor.h"
#include "control/learning/method.h"
#include "control/learning/options.h"

namespace flyball {

// The option `form` chooses the practical form, which is the default, or the paper's.
// docs/neural-h2.md lists the other options.
absl::StatusOr<Method> NeuralH2Method(Options& options, const Rig& rig);

}  // namespace flyball
