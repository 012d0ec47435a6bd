#pragma once

#include <limits>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "control/rig/rig_file.h"
#include "flyball/v1/datasets.pb.h"
#include "server/history/series.h"

namespace flyball {

// A dataset that is arriving. Nothing can find it before Finish, and without that it is removed.
class DatasetUpload {
 public:
  static absl::StatusOr<std::unique_ptr<DatasetUpload>> Begin(
      Store& store, const std::string& user, const v1::UploadDatasetRequest::Header& header);
  DatasetUpload(const DatasetUpload&) = delete;
  ~DatasetUpload();

  absl::Status Add(const v1::Samples& samples);
  // The new dataset, or an earlier one that it repeats.
  absl::StatusOr<Item> Finish();

 private:
  DatasetUpload(Store& store, Item item, RigFile rig_file, const std::string& origin);

  absl::Status Flush(Database& db);
  absl::StatusOr<std::optional<Item>> FindRepeat(Database& db) const;

  Store& store_;
  Item item_;
  const RigFile rig_file_;
  v1::Dataset dataset_;
  const ColumnLayout layout_;
  SeriesHash hash_;
  Columns pending_;
  double first_time_ = 0;
  double last_time_ = std::numeric_limits<double>::lowest();
  ItemKey draft_ = 0;  // Once one has been committed, and until it is published.
};

}  // namespace flyball
