// What `runs export` and `datasets export` do.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/command.h"

namespace flyball {

// --out, --from, --to and --points.
std::vector<Parameter> ExportParameters();
absl::Status ExportSamples(const Arguments& arguments, const std::string& source);

}  // namespace flyball
