#include "server/history/dataset_upload.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "server/history/catalog.h"
#include "server/history/labels.h"
#include "storage/attachments.h"

namespace flyball {
namespace {

// Small messages are gathered, so that they do not cost a commit each.
constexpr std::int64_t kCommitValues = 1 << 19;

v1::Dataset Describe(const Rig& rig, const std::string& origin) {
  v1::Dataset dataset;
  dataset.set_origin(ValidUtf8(origin.substr(0, 1000)));
  *dataset.mutable_signature() = ToProto(SignatureOf(rig));
  *dataset.mutable_tracks() = ToProto(rig.task.tracks);
  return dataset;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DatasetUpload>> DatasetUpload::Begin(
    Store& store, const std::string& user, const v1::UploadDatasetRequest::Header& header) {
  ASSIGN_OR_RETURN(Item item, NewItem(kDataset, user, header.labels(), header.request_id()));
  ASSIGN_OR_RETURN(RigFile rig_file, store.Read([&](Database& db) -> absl::StatusOr<RigFile> {
    ASSIGN_OR_RETURN(const auto earlier, FindByRequest(db, kDataset, user, item.request_id));
    if (earlier.empty()) RETURN_IF_ERROR(CheckNameIsFree(db, kDataset, item.name));
    return ResolveRigFile(db, header.rig_file(), header.rig());
  }));
  item.rig = rig_file.rig.name;
  return std::unique_ptr<DatasetUpload>(
      new DatasetUpload(store, std::move(item), std::move(rig_file), header.origin()));
}

DatasetUpload::DatasetUpload(Store& store, Item item, RigFile rig_file, const std::string& origin)
    : store_(store),
      item_(std::move(item)),
      rig_file_(std::move(rig_file)),
      dataset_(Describe(rig_file_.rig, origin)),
      layout_(LayoutOf(dataset_)),
      hash_(layout_) {}

DatasetUpload::~DatasetUpload() {
  if (draft_ != 0) Purge(store_, draft_);
}

absl::Status DatasetUpload::Add(const v1::Samples& samples) {
  ASSIGN_OR_RETURN(Columns columns, ToColumns(samples, layout_));
  if (columns.rows == 0) return absl::OkStatus();
  const auto stored = static_cast<double>(dataset_.samples());
  std::vector<double>& numbers = columns.values[ColumnLayout::kNumber];
  std::vector<double>& times = columns.values[ColumnLayout::kTime];
  numbers.resize(columns.rows);
  std::iota(numbers.begin(), numbers.end(), stored);
  if (times.empty()) {
    for (const double number : numbers) times.push_back(number * rig_file_.rig.period_s);
  }
  RETURN_IF_ERROR(CheckRows(columns, stored, last_time_));
  for (const std::vector<double>& column : columns.values) {
    if (std::ranges::any_of(column, [](double value) { return std::isinf(value); })) {
      return absl::InvalidArgumentError("A value is infinite. Use NaN for an invalid reading.");
    }
  }
  if (stored == 0) first_time_ = times.front();
  last_time_ = times.back();
  dataset_.set_samples(dataset_.samples() + columns.rows);
  hash_.Add(columns);
  pending_.Append(columns, 0, columns.rows);
  if (pending_.rows * layout_.commanded(0) < kCommitValues) return absl::OkStatus();
  RETURN_IF_ERROR(store_.Write([&](Database& db) { return Flush(db); }));
  draft_ = item_.key;
  pending_.rows = 0;
  for (std::vector<double>& column : pending_.values) column.clear();
  return absl::OkStatus();
}

absl::Status DatasetUpload::Flush(Database& db) {
  if (draft_ == 0) RETURN_IF_ERROR(AddDraft(db, item_));
  return AppendRows(db, item_.key, pending_);
}

absl::StatusOr<std::optional<Item>> DatasetUpload::FindRepeat(Database& db) const {
  ASSIGN_OR_RETURN(const auto requested, FindByRequest(db, kDataset, item_.user, item_.request_id));
  if (!requested.empty()) return requested.front();
  if (!item_.name.empty() || !item_.note.empty() || !item_.tags.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const auto equal, FindByHash(db, kDataset, item_.sha256));
  for (const Item& other : equal) {
    ASSIGN_OR_RETURN(const std::string text, Attachment(db, other.key, kRigFileRole));
    if (std::ranges::equal(text, rig_file_.text)) return other;
  }
  return std::nullopt;
}

absl::StatusOr<Item> DatasetUpload::Finish() {
  if (dataset_.samples() == 0) return absl::InvalidArgumentError("The log has no samples.");
  item_.sha256 = hash_.Finish();
  dataset_.set_sha256(item_.sha256);
  dataset_.set_duration_s(last_time_ - first_time_);
  Pack(dataset_, item_);
  ASSIGN_OR_RETURN(Item stored, store_.Write([&](Database& db) -> absl::StatusOr<Item> {
    ASSIGN_OR_RETURN(const std::optional<Item> repeat, FindRepeat(db));
    if (repeat) return *repeat;
    RETURN_IF_ERROR(Flush(db));
    RETURN_IF_ERROR(Publish(db, item_));
    RETURN_IF_ERROR(Attach(db, item_.key, kRigFileRole, rig_file_.text));
    return item_;
  }));
  if (stored.key == draft_) draft_ = 0;
  return stored;
}

}  // namespace flyball
