// What each column of a text log holds, and how it is written.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/logs/text/survey.h"

namespace flyball {

struct ColumnFormat {
  CellKind kind = CellKind::kEmpty;
  NumberStyle style;
  bool decimal_is_known = true;  // False while the file has shown only whole numbers.
};

// From the data rows of a survey. `decimal` is the user's choice, or 0. An error's message starts
// with its line number and a colon.
absl::StatusOr<std::vector<ColumnFormat>> DetectFormats(const Survey& survey, size_t first_row,
                                                        size_t width, char separator, char decimal);

}  // namespace flyball
