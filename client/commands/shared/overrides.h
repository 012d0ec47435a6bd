#pragma once

#include <vector>

#include "client/cli/command.h"
#include "flyball/v1/experiment.pb.h"

namespace flyball {

// --allow-untrained, --allow-rejected and --allow-other-rig, in that order.
std::vector<Parameter> OverrideParameters();
v1::Overrides OverridesFrom(const Arguments& arguments);

}  // namespace flyball
