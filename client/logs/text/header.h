// Finds a text log's header among titles, units and export details, and where its data begin.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/logs/text/survey.h"

namespace flyball {

struct Header {
  int64_t line = 0;                // 0 if the file has none.
  std::vector<std::string> names;  // By column; may be fewer, and may be empty.
  size_t first_row = 0;            // Of the data, in the survey.
};

// `line` is the user's choice.
absl::StatusOr<Header> FindHeader(const Survey& survey, const Dialect& dialect,
                                  std::optional<int> line);

}  // namespace flyball
