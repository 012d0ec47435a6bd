#pragma once

#include "absl/status/statusor.h"
#include "control/runtime/reference.h"
#include "flyball/v1/experiment.pb.h"

namespace flyball {

absl::StatusOr<Reference> MakeReference(const v1::Reference& reference);

}  // namespace flyball
