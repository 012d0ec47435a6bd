#include "storage/samples.h"

#include <algorithm>
#include <limits>

#include "control/rig/status.h"
#include "storage/attachments.h"

namespace flyball {
namespace {

constexpr std::int64_t kFineRows = 64;
constexpr int kPurgeBlocks = 256;

absl::Status Damaged() {
  return absl::DataLossError(
      "Stored samples are missing or damaged. Unless they have just been deleted, run `flyball "
      "server check`.");
}

absl::Status WriteBlock(Database& db, ItemKey key, std::int64_t first_row, const Columns& block) {
  const std::string bytes = Encode(block);
  const Columns fine = Extremes(block, kFineRows);
  RETURN_IF_ERROR(db.Run("INSERT INTO payloads VALUES (NULL, ?, ?, ?)",
                         {Checksum(bytes), Blob{Encode(fine)}, Blob{bytes}}));
  return db.Run("INSERT INTO blocks VALUES (?, ?, ?, last_insert_rowid(), ?)",
                {key, first_row, first_row + block.rows, Blob{Encode(Extremes(fine, fine.rows))}});
}

// Removes and returns the rows after the last whole block.
absl::StatusOr<Columns> TakeTail(Database& db, ItemKey key, std::int64_t rows) {
  const RowRange tail{rows - rows % kBlockRows, rows};
  ASSIGN_OR_RETURN(Columns columns, ReadRows(db, key, tail));
  RETURN_IF_ERROR(db.Run("DELETE FROM blocks WHERE item = ? AND end_row > ?", {key, tail.begin}));
  return columns;
}

// The first row for which `before` is false.
absl::StatusOr<std::int64_t> Bisect(Database& db, ItemKey key, int column, RowRange range,
                                    absl::FunctionRef<bool(double)> before) {
  while (range.size() > 0) {
    const std::int64_t middle = range.begin + range.size() / 2;
    ASSIGN_OR_RETURN(const Columns row, ReadRows(db, key, {middle, middle + 1}));
    if (before(row.values[column][0])) {
      range.begin = middle + 1;
    } else {
      range.end = middle;
    }
  }
  return range.begin;
}

// Gathers rows, and the extremes of groups of rows, into equal stretches of a range. A group goes
// wholly to the stretch in which it begins.
class Envelope {
 public:
  Envelope(RowRange range, std::int64_t stretches)
      : range_(range), stretches_(stretches), used_(stretches), pairs_{2 * stretches} {}

  // Every `step` rows of `columns` stand for `group` rows, starting at `first_row`.
  void Add(const Columns& columns, std::int64_t first_row, std::int64_t group, std::int64_t step) {
    pairs_.values.resize(std::max(pairs_.values.size(), columns.values.size()));
    for (std::int64_t i = 0; i + step <= columns.rows; i += step, first_row += group) {
      const std::int64_t stretch =
          std::min((first_row - range_.begin) * stretches_ / range_.size(), stretches_ - 1);
      used_[stretch] = true;
      for (std::size_t c = 0; c < columns.values.size(); ++c) {
        if (columns.values[c].empty()) continue;
        std::vector<double>& pairs = pairs_.values[c];
        pairs.resize(pairs_.rows, std::numeric_limits<double>::quiet_NaN());
        Widen(std::span(columns.values[c]).subspan(i, step), pairs[2 * stretch],
              pairs[2 * stretch + 1]);
      }
    }
  }

  Columns Finish() const {
    Columns result;
    for (std::int64_t stretch = 0; stretch < stretches_; ++stretch) {
      if (used_[stretch]) result.Append(pairs_, 2 * stretch, 2);
    }
    return result;
  }

 private:
  const RowRange range_;
  const std::int64_t stretches_;
  std::vector<bool> used_;
  Columns pairs_;
};

absl::Status AddRawRows(Database& db, ItemKey key, RowRange range, Envelope& envelope) {
  for (std::int64_t row = range.begin; row < range.end;) {
    const std::int64_t end = std::min(range.end, row - row % kBlockRows + kBlockRows);
    ASSIGN_OR_RETURN(const Columns rows, ReadRows(db, key, {row, end}));
    envelope.Add(rows, row, 1, 1);
    row = end;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::int64_t> CountRows(Database& db, ItemKey key) {
  return db.Integer("SELECT max(end_row) FROM blocks WHERE item = ?", {key});
}

absl::Status AppendRows(Database& db, ItemKey key, const Columns& rows) {
  ASSIGN_OR_RETURN(std::int64_t stored, CountRows(db, key));
  for (std::int64_t taken = 0; taken < rows.rows;) {
    const std::int64_t room = kBlockRows - stored % kBlockRows;
    const std::int64_t count = std::min(room, rows.rows - taken);
    Columns block;
    if (count == room && room < kBlockRows) {
      ASSIGN_OR_RETURN(block, TakeTail(db, key, stored));
    }
    block.Append(rows, taken, count);
    taken += count;
    stored += count;
    RETURN_IF_ERROR(WriteBlock(db, key, stored - block.rows, block));
  }
  return absl::OkStatus();
}

absl::Status SealRows(Database& db, ItemKey key) {
  ASSIGN_OR_RETURN(const std::int64_t stored, CountRows(db, key));
  ASSIGN_OR_RETURN(const Columns tail, TakeTail(db, key, stored));
  return tail.rows == 0 ? absl::OkStatus() : WriteBlock(db, key, stored - tail.rows, tail);
}

absl::StatusOr<Columns> ReadRows(Database& db, ItemKey key, RowRange range) {
  Columns result;
  if (range.size() <= 0) return result;
  Columns block;
  bool sound = true;
  RETURN_IF_ERROR(db.Query(
      "SELECT first_row, checksum, columns FROM blocks CROSS JOIN payloads ON id = payload "
      "WHERE item = ?1 AND end_row > ?2 AND end_row < ?3 + ?4 AND first_row < ?3 ORDER BY end_row",
      {key, range.begin, range.end, kBlockRows}, [&](const Row& row) {
        const std::int64_t skipped = range.begin + result.rows - row.Integer(0);
        sound = sound && Checksum(row.Bytes(2)) == row.Integer(1) && Decode(row.Bytes(2), block) &&
                skipped >= 0 && skipped < block.rows;
        if (!sound) return;
        result.Append(block, skipped, std::min(block.rows - skipped, range.size() - result.rows));
      }));
  if (!sound || result.rows != range.size()) return Damaged();
  return result;
}

absl::StatusOr<RowRange> FindRows(Database& db, ItemKey key, int column, double low, double high) {
  RowRange range;
  ASSIGN_OR_RETURN(range.end, CountRows(db, key));
  if (low > std::numeric_limits<double>::lowest()) {
    ASSIGN_OR_RETURN(range.begin,
                     Bisect(db, key, column, range, [&](double x) { return x < low; }));
  }
  if (high < std::numeric_limits<double>::max()) {
    ASSIGN_OR_RETURN(range.end,
                     Bisect(db, key, column, range, [&](double x) { return x <= high; }));
  }
  return range;
}

absl::StatusOr<Columns> ReadExtremes(Database& db, ItemKey key, RowRange range, int stretches) {
  if (range.size() <= 0) return Columns();
  Envelope envelope(range, std::min<std::int64_t>(stretches, range.size()));
  const std::int64_t stretch = range.size() / stretches;
  // The blocks that lie wholly inside the range.
  RowRange whole{(range.begin + kBlockRows - 1) / kBlockRows * kBlockRows,
                 range.end / kBlockRows * kBlockRows};
  if (stretch < kFineRows || whole.size() <= 0) whole = {range.end, range.end};
  RETURN_IF_ERROR(AddRawRows(db, key, {range.begin, whole.begin}, envelope));
  RETURN_IF_ERROR(AddRawRows(db, key, {whole.end, range.end}, envelope));

  const bool coarse = stretch >= kBlockRows;
  Columns extremes;
  std::int64_t next = whole.begin;
  RETURN_IF_ERROR(db.Query(
      coarse ? "SELECT first_row, extremes FROM blocks "
               "WHERE item = ? AND end_row > ? AND end_row <= ? ORDER BY end_row"
             : "SELECT first_row, fine_extremes FROM blocks CROSS JOIN payloads ON id = payload "
               "WHERE item = ? AND end_row > ? AND end_row <= ? ORDER BY end_row",
      {key, whole.begin, whole.size() > 0 ? whole.end : 0}, [&](const Row& row) {
        if (row.Integer(0) != next || !Decode(row.Bytes(1), extremes)) return;
        envelope.Add(extremes, next, coarse ? kBlockRows : kFineRows, 2);
        next += kBlockRows;
      }));
  if (next != whole.end) return Damaged();
  return envelope.Finish();
}

bool ExtremesMatch(std::string_view columns, std::string_view fine, std::string_view whole) {
  Columns block;
  if (!Decode(columns, block) || block.rows == 0) return false;
  const Columns pairs = Extremes(block, kFineRows);
  return Encode(pairs) == fine && Encode(Extremes(pairs, pairs.rows)) == whole;
}

absl::Status DropDamagedRows(Database& db, ItemKey key) {
  std::vector<RowRange> blocks;
  RETURN_IF_ERROR(db.Query("SELECT first_row, end_row FROM blocks WHERE item = ? ORDER BY end_row",
                           {key}, [&](const Row& row) {
                             blocks.push_back({row.Integer(0), row.Integer(1)});
                           }));
  Item draft{.kind = kDataset};
  RETURN_IF_ERROR(AddDraft(db, draft));
  for (const RowRange block : blocks) {
    const absl::StatusOr<Columns> rows = ReadRows(db, key, block);
    if (absl::IsDataLoss(rows.status())) continue;
    RETURN_IF_ERROR(rows.status());
    RETURN_IF_ERROR(AppendRows(db, draft.key, *rows));
  }
  RETURN_IF_ERROR(db.Run("DELETE FROM blocks WHERE item = ?", {key}));
  RETURN_IF_ERROR(db.Run("UPDATE blocks SET item = ? WHERE item = ?", {key, draft.key}));
  return EraseItem(db, draft.key);
}

absl::StatusOr<bool> PurgeSamples(Database& db, ItemKey key) {
  ASSIGN_OR_RETURN(const std::int64_t rows, CountRows(db, key));
  const std::int64_t kept = rows - kPurgeBlocks * kBlockRows;
  RETURN_IF_ERROR(db.Run("DELETE FROM blocks WHERE item = ? AND end_row > ?", {key, kept}));
  if (kept > 0) return false;
  RETURN_IF_ERROR(db.Run("DELETE FROM items WHERE key = ? AND number IS NULL", {key}));
  return true;
}

absl::StatusOr<std::vector<ItemKey>> FindUnpurged(Database& db) {
  return db.Select(
      "SELECT key FROM items WHERE hidden = 1 AND (number IS NULL OR EXISTS (SELECT 1 "
      "FROM blocks WHERE item = key))",
      {}, [](const Row& row) { return row.Integer(0); });
}

}  // namespace flyball
