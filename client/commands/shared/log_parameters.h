#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/logs/log_options.h"

namespace flyball {

std::vector<Parameter> LogParameters();
absl::StatusOr<LogOptions> LogOptionsFrom(const Arguments& arguments);

}  // namespace flyball
