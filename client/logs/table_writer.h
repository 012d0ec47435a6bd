// Writes columns of numbers, block by block, at full precision.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace flyball {

class TableWriter {
 public:
  virtual ~TableWriter() = default;

  // Appends rows, given as one span per column. NaN is an empty cell in CSV.
  virtual absl::Status Write(std::span<const std::span<const double>> columns) = 0;

  // The file appears only now, complete.
  virtual absl::Status Finish() = 0;
};

// A MATLAB file with a variable per column if `path` ends in .mat, otherwise CSV. An empty path or
// "-" is standard output.
absl::StatusOr<std::unique_ptr<TableWriter>> CreateTableWriter(
    const std::string& path, const std::vector<std::string>& names);

struct NamedMatrix {
  std::string name;
  size_t rows = 0;
  size_t columns = 0;
  std::vector<double> values;  // Row-major.
};

absl::Status WriteMatFile(const std::string& path, const std::vector<NamedMatrix>& matrices);

// `text` as a CSV cell: quoted if need be, and never a formula in a spreadsheet.
std::string CsvCell(std::string_view text);

// With its line end.
std::string CsvHeader(const std::vector<std::string>& names);

}  // namespace flyball
