#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace flyball {

// Rows of numbers, by column. A column has `rows` values, or is absent and has none.
struct Columns {
  std::int64_t rows = 0;
  std::vector<std::vector<double>> values;

  // Adds `count` rows of `other`, from its row `first`. NaN fills a column that only one side has.
  void Append(const Columns& other, std::int64_t first, std::int64_t count);
};

// Two rows for every `stretch` rows: each column's least value, then its greatest. NaN is ignored,
// unless there is nothing else.
Columns Extremes(const Columns& columns, std::int64_t stretch);

// Widens [low, high] to hold `values`. NaN bounds hold nothing yet.
void Widen(std::span<const double> values, double& low, double& high);

// In the format of docs/formats.md.
std::string Encode(const Columns& columns);
// False if the bytes are not from Encode. It reuses the memory of `columns`.
bool Decode(std::string_view bytes, Columns& columns);

}  // namespace flyball
