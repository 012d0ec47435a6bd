#include "server/history/backups.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "flyball/v1/datasets.pb.h"
#include "flyball/v1/jobs.pb.h"
#include "flyball/v1/models.pb.h"
#include "server/history/catalog.h"
#include "server/history/runs.h"
#include "server/history/series.h"
#include "storage/salvage.h"
#include "storage/schema.h"

namespace flyball {
namespace {

constexpr char kDamagedTag[] = "damaged";

// The number of samples that the item's record gives, or nothing if that cannot be read.
std::optional<std::int64_t> RecordedSamples(const std::string& kind, const std::string& summary) {
  const auto parse = [&](google::protobuf::Message& message) {
    return !summary.empty() && message.ParseFromString(summary);
  };
  if (v1::Run run; kind == kRun && parse(run)) return run.samples();
  if (v1::Dataset dataset; kind == kDataset && parse(dataset)) return dataset.samples();
  if (v1::Job job; kind == kJob && parse(job)) return 0;
  if (v1::Model model; (kind == kPolicy || kind == kTwin) && parse(model)) return 0;
  return std::nullopt;
}

// The journal's entries that cannot be read, each with its run's id.
absl::StatusOr<std::map<std::int64_t, std::string>> FindGarbledEntries(Database& db) {
  std::map<std::int64_t, std::string> garbled;
  RETURN_IF_ERROR(db.Query(
      "SELECT id, kind || '-' || number, topic, body FROM journal JOIN items ON key = item", {},
      [&](const Row& row) {
        const bool sound = row.Bytes(2) == kEventTopic ? v1::Event().ParseFromString(row.Text(3))
                                                       : v1::Change().ParseFromString(row.Text(3));
        if (!sound) garbled[row.Integer(0)] = row.Text(1);
      }));
  return garbled;
}

Checkup CheckRecordsToo(Database& db) {
  Checkup checkup = CheckDatabase(db);
  if (const auto garbled = FindGarbledEntries(db); garbled.ok()) {
    for (const auto& [id, run] : *garbled) checkup.Add("An event of " + run + " is damaged.");
  }
  const absl::Status status = db.Query(
      "SELECT key, kind, number, body, (SELECT max(end_row) FROM blocks WHERE item = key) "
      "FROM items LEFT JOIN summaries ON item = key WHERE hidden = 0",
      {}, [&](const Row& row) {
        const std::optional<std::int64_t> samples = RecordedSamples(row.Text(1), row.Text(3));
        if (samples == row.Integer(4)) return;
        checkup.damaged.insert(row.Integer(0));
        checkup.Add(absl::StrCat("The record of ", row.Text(1), "-", row.Integer(2),
                                 samples ? " does not agree with its samples." : " is damaged."));
      });
  checkup.Add(std::string(status.message()));
  return checkup;
}

// Makes the record of a run or a dataset true of the rows that it has left.
template <typename Message>
absl::Status Recount(Database& db, std::int64_t rows, Item& item) {
  Message message;
  RETURN_IF_ERROR(Unpack(item, message));
  if constexpr (std::is_same_v<Message, v1::Run>) {
    message.set_missing_samples(message.missing_samples() + message.samples() -
                                std::min<std::uint64_t>(rows, message.samples()));
  }
  message.set_samples(rows);
  SeriesHash hash(LayoutOf(message));
  for (std::int64_t row = 0; row < rows; row += kBlockRows) {
    ASSIGN_OR_RETURN(const Columns block,
                     ReadRows(db, item.key, {row, std::min(rows, row + kBlockRows)}));
    if (block.values.size() < LayoutOf(message).commanded(0)) break;
    hash.Add(block);
  }
  item.sha256 = hash.Finish();
  if constexpr (std::is_same_v<Message, v1::Dataset>) message.set_sha256(item.sha256);
  Pack(message, item);
  return absl::OkStatus();
}

// Returns what the item has lost, if anything.
absl::StatusOr<std::string> MendItem(Database& db, ItemKey key) {
  ASSIGN_OR_RETURN(Item item, LoadItem(db, key));
  const std::optional<std::int64_t> recorded = RecordedSamples(item.kind, item.summary);
  if (!recorded) {
    RETURN_IF_ERROR(DeleteItem(db, key));
    return item.id() + " is lost, since its record cannot be read. Lineages show it as deleted.";
  }
  RETURN_IF_ERROR(DropDamagedRows(db, key));
  ASSIGN_OR_RETURN(const std::int64_t rows, CountRows(db, key));
  if (rows == *recorded) return "";
  RETURN_IF_ERROR(item.kind == kRun ? Recount<v1::Run>(db, rows, item)
                                    : Recount<v1::Dataset>(db, rows, item));
  item.tags.insert(kDamagedTag);
  RETURN_IF_ERROR(SaveItem(db, item));
  return absl::StrCat(item.id(), " keeps ", rows, " of its ", *recorded,
                      " samples, and has been given the tag `", kDamagedTag, "`.");
}

absl::Status MendItems(Database& db, std::vector<std::string>& losses) {
  for (const ItemKey key : CheckRecordsToo(db).damaged) {
    ASSIGN_OR_RETURN(std::string loss, MendItem(db, key));
    if (!loss.empty()) losses.push_back(std::move(loss));
  }
  ASSIGN_OR_RETURN(const auto garbled, FindGarbledEntries(db));
  for (const auto& [id, run] : garbled) {
    RETURN_IF_ERROR(db.Run("DELETE FROM journal WHERE id = ?", {id}));
    losses.push_back(run + " has lost an event.");
  }
  // A policy or a twin is nothing without its file.
  ASSIGN_OR_RETURN(const std::vector<Item> empty,
                   SelectItems(db,
                               "SELECT key FROM items WHERE kind IN (?, ?) AND hidden = 0 AND NOT "
                               "EXISTS (SELECT 1 FROM attachments WHERE item = key AND role = ?)",
                               {kPolicy, kTwin, kModelRole}));
  for (const Item& model : empty) {
    RETURN_IF_ERROR(DeleteItem(db, model.key));
    losses.push_back(model.id() + " is lost with its file. Lineages show it as deleted.");
  }
  return absl::OkStatus();
}

absl::Status SaveWhatIsSound(Database& backup, const std::string& copy,
                             std::vector<std::string>& losses) {
  ASSIGN_OR_RETURN(losses, Salvage(backup, copy));
  ASSIGN_OR_RETURN(const auto db, Database::Open(copy, StoreSchema()));
  RETURN_IF_ERROR(db->Transaction([&] { return MendItems(*db, losses); }));
  const Checkup checkup = CheckRecordsToo(*db);
  if (checkup.problems.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "The backup is damaged beyond repair, so nothing was restored. " + checkup.problems.front());
}

}  // namespace

absl::StatusOr<Checkup> CheckHistory(const std::string& path) {
  ASSIGN_OR_RETURN(const auto db, Database::OpenReadOnly(path));
  return CheckRecordsToo(*db);
}

absl::StatusOr<Restoration> RestoreHistory(const std::string& backup, const std::string& database) {
  Restoration restoration;
  const auto write = [&](const std::string& copy) -> absl::Status {
    ASSIGN_OR_RETURN(const auto db, OpenBackup(backup));
    restoration.damaged = !CheckRecordsToo(*db).problems.empty();
    return restoration.damaged ? SaveWhatIsSound(*db, copy, restoration.losses)
                               : BackUp(backup, copy);
  };
  ASSIGN_OR_RETURN(restoration.replacement, ReplaceDatabase(database, write));
  return restoration;
}

}  // namespace flyball
