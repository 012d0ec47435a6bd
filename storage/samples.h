// The samples of runs and datasets, in blocks of columns. Rows count from 0, with no gaps.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "storage/columns.h"
#include "storage/items.h"

namespace flyball {

inline constexpr std::int64_t kBlockRows = 1024;

struct RowRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

absl::StatusOr<std::int64_t> CountRows(Database& db, ItemKey key);

// A few rows are stored as they come, and merged once there are enough for a whole block.
absl::Status AppendRows(Database& db, ItemKey key, const Columns& rows);
// Merges the last few rows now, since no more are expected.
absl::Status SealRows(Database& db, ItemKey key);

// DataLoss unless all the rows are there and match their checksums.
absl::StatusOr<Columns> ReadRows(Database& db, ItemKey key, RowRange range);

// The rows whose value in `column`, which must never decrease, lies in [low, high].
absl::StatusOr<RowRange> FindRows(Database& db, ItemKey key, int column, double low, double high);

// The range cut into at most `stretches` consecutive parts, with two rows for each, as from
// Extremes. It reads at most about 64 rows' worth of data for each part, however long the part is.
absl::StatusOr<Columns> ReadExtremes(Database& db, ItemKey key, RowRange range, int stretches);

// Whether a block's stored extremes, which have no checksum, are those of its columns.
bool ExtremesMatch(std::string_view columns, std::string_view fine, std::string_view whole);

// Stores anew the rows that can still be read, which then count from 0 again, and drops the rest.
absl::Status DropDamagedRows(Database& db, ItemKey key);

// Removes some of a draft's or a deleted item's samples, few enough not to hold up other writers.
// True once all are gone, and a draft with them.
absl::StatusOr<bool> PurgeSamples(Database& db, ItemKey key);
// What is left to purge after a crash.
absl::StatusOr<std::vector<ItemKey>> FindUnpurged(Database& db);

}  // namespace flyball
