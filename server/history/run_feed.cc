#include "server/history/run_feed.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "server/history/catalog.h"
#include "server/history/runs.h"
#include "server/history/series.h"
#include "storage/attachments.h"

namespace flyball {
namespace {

constexpr std::int64_t kMaxUpdateValues = 1 << 18;

}  // namespace

absl::StatusOr<v1::RunUpdate> RunFeed::Next(Database& db) {
  ASSIGN_OR_RETURN(const Item item, LoadItem(db, key_));
  if (item.deleted) return absl::NotFoundError(absl::StrCat(item.id(), " has been deleted."));
  v1::RunUpdate update;
  v1::Run& run = *update.mutable_run();
  const bool whole = !next_row_ || item.outcome != kRunning;
  RETURN_IF_ERROR(whole ? LoadRun(db, item, run) : Unpack(item, run));
  const ColumnLayout layout = LayoutOf(run);
  if (!whole) Abridge(run);

  const auto rows = static_cast<std::int64_t>(run.samples());
  const std::int64_t first = std::max<std::int64_t>(
      {0, next_row_.value_or(rows - backlog_), rows - kMaxUpdateValues / layout.size()});
  next_row_ = rows;
  if (!omit_samples_ && first < rows) {
    ASSIGN_OR_RETURN(const Columns columns, ReadRows(db, key_, {first, rows}));
    *update.mutable_samples() = ToSamples(columns, layout);
  }
  ASSIGN_OR_RETURN(const auto events,
                   ReadJournal(db, key_, kEventTopic, kMaxJournalEntries, last_event_));
  for (const JournalEntry& event : events) {
    RETURN_IF_ERROR(MergeStored(event.body, *update.add_events()));
    last_event_ = event.id;
  }
  return update;
}

}  // namespace flyball
