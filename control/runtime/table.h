#pragma once

#include <span>
#include <string>
#include <vector>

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

// The tables as a kernel reads them. The views point into `tables`.
inline std::vector<fb_table> ViewTables(std::span<const Table> tables) {
  std::vector<fb_table> views;
  for (const Table& table : tables) views.push_back({table.rows, table.cols, table.values.data()});
  return views;
}

// The length of the state array that a kernel's `bind` function lays out.
template <auto bind>
int StateSize(const fb_table* tables) {
  fb_memory nothing = {};
  bind(tables, &nothing);
  return nothing.taken;
}

// Gives `state` that length, and returns the kernel's view of it.
template <auto bind>
auto Bind(const fb_table* tables, std::vector<double>& state) {
  state.resize(StateSize<bind>(tables));
  fb_memory memory = {state.data()};
  return bind(tables, &memory);
}

}  // namespace flyball
