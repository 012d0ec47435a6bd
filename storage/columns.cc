#include "storage/columns.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace flyball {
namespace {

static_assert(std::endian::native == std::endian::little, "The stored format is little-endian.");

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Header {
  std::uint32_t rows;
  std::uint32_t columns;
};

}  // namespace

void Columns::Append(const Columns& other, std::int64_t first, std::int64_t count) {
  values.resize(std::max(values.size(), other.values.size()));
  for (std::size_t c = 0; c < values.size(); ++c) {
    std::vector<double>& column = values[c];
    if (c < other.values.size() && !other.values[c].empty() && count > 0) {
      const auto from = other.values[c].begin() + first;
      column.resize(rows, kNaN);
      column.insert(column.end(), from, from + count);
    } else if (!column.empty()) {
      column.resize(rows + count, kNaN);
    }
  }
  rows += count;
}

void Widen(std::span<const double> values, double& low, double& high) {
  double least = std::isnan(low) ? kInfinity : low;
  double greatest = std::isnan(high) ? -kInfinity : high;
  for (const double value : values) {
    least = value < least ? value : least;
    greatest = value > greatest ? value : greatest;
  }
  if (least > greatest) return;
  low = least;
  high = greatest;
}

Columns Extremes(const Columns& columns, std::int64_t stretch) {
  Columns extremes{2 * ((columns.rows + stretch - 1) / stretch)};
  for (const std::span<const double> column : columns.values) {
    std::vector<double>& pairs =
        extremes.values.emplace_back(column.empty() ? 0 : extremes.rows, kNaN);
    for (std::int64_t i = 0, row = 0; i < std::ssize(pairs); i += 2, row += stretch) {
      Widen(column.subspan(row, std::min(stretch, columns.rows - row)), pairs[i], pairs[i + 1]);
    }
  }
  return extremes;
}

std::string Encode(const Columns& columns) {
  const Header header{static_cast<std::uint32_t>(columns.rows),
                      static_cast<std::uint32_t>(columns.values.size())};
  std::string bytes;
  bytes.reserve(sizeof(header) + header.columns * (1 + columns.rows * sizeof(double)));
  bytes.append(reinterpret_cast<const char*>(&header), sizeof(header));
  for (const std::vector<double>& column : columns.values) bytes += column.empty() ? '\0' : '\1';
  for (const std::vector<double>& column : columns.values) {
    if (column.empty()) continue;
    bytes.append(reinterpret_cast<const char*>(column.data()), column.size() * sizeof(double));
  }
  return bytes;
}

bool Decode(std::string_view bytes, Columns& columns) {
  Header header{};
  if (bytes.size() < sizeof(header)) return false;
  std::memcpy(&header, bytes.data(), sizeof(header));
  bytes.remove_prefix(sizeof(header));
  if (bytes.size() < header.columns) return false;
  const std::string_view present = bytes.substr(0, header.columns);
  bytes.remove_prefix(header.columns);

  columns.rows = header.rows;
  columns.values.resize(header.columns);
  for (std::size_t c = 0; c < header.columns; ++c) {
    const std::size_t count = present[c] != 0 ? header.rows : 0;
    if (bytes.size() < count * sizeof(double)) return false;
    columns.values[c].resize(count);
    bytes.remove_prefix(
        bytes.copy(reinterpret_cast<char*>(columns.values[c].data()), count * sizeof(double)));
  }
  return bytes.empty();
}

}  // namespace flyball
