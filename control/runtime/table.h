#pragma once

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "control/runtime/kernels/common.h"

namespace flyball {

// A named, row-major matrix. Policies and twins are lists of these.
struct Table {
  std::string name;  // A C identifier.
  int rows = 0;
  int cols = 0;
  std::vector<double> values;

  bool operator==(const Table&) const = default;
};

struct TableShape {
  const char* name;
  int rows;
  int cols;
};

// Requires `tables` to be exactly those listed, in order, with finite values.
absl::Status CheckTables(std::span<const Table> tables, std::span<const TableShape> shapes);

// The tables as a kernel reads them. The views point into `tables`.
std::vector<fb_table> ViewTables(std::span<const Table> tables);

}  // namespace flyball
