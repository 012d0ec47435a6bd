#pragma once

#include <vector>

#include "client/cli/command.h"
#include "flyball/v1/common.pb.h"

namespace flyball {

// --name, --tag and --note.
std::vector<Parameter> LabelParameters();
v1::Labels LabelsFrom(const Arguments& arguments);

}  // namespace flyball
