#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/logs/table_writer.h"

namespace flyball {

inline const Parameter kTableOutOption = {
    "--out FILE", "Write to this CSV or .mat file in place of standard output", Takes::kOutput};

// Where a command's table of numbers goes: to --out, or else to standard output as CSV or, with
// --json, as {"columns": [names], "rows": [[values], ...]}.
absl::StatusOr<std::unique_ptr<TableWriter>> OpenTableOutput(const Arguments& arguments,
                                                             const std::vector<std::string>& names);

}  // namespace flyball
