#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "control/runtime/signature.h"
#include "flyball/v1/experiment.pb.h"

namespace flyball {

using References = google::protobuf::RepeatedPtrField<v1::Reference>;

// --setpoint, --steps, --ramps, --expression and --profile.
std::vector<Parameter> ReferenceParameters();

// A profile gives the references of those `tracked` outputs that no other option names. The gateway
// judges the values.
absl::StatusOr<References> ReferencesFrom(const Arguments& arguments,
                                          const std::vector<Signal>& tracked, double period_s);

std::vector<Signal> TrackedOutputs(const Signature& signature, const std::vector<Track>& tracks);

}  // namespace flyball
