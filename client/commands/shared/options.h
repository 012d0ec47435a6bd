// Groups of options that several commands take, each with what its arguments mean.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/logs/log.h"
#include "flyball/v1/common.pb.h"
#include "flyball/v1/experiment.pb.h"

namespace flyball {

// --name, --tag and --note.
std::vector<Parameter> LabelParameters();
v1::Labels LabelsFrom(const Arguments& arguments);

// --allow-untrained, --allow-rejected and --allow-other-rig, in that order.
std::vector<Parameter> OverrideParameters();
v1::Overrides OverridesFrom(const Arguments& arguments);

std::vector<Parameter> LogParameters();
absl::StatusOr<LogOptions> LogOptionsFrom(const Arguments& arguments);

}  // namespace flyball
