// Stored policies and twins.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "flyball/v1/models.pb.h"
#include "storage/items.h"

namespace flyball {

inline const char* KindOf(v1::Model::Kind kind) {
  return kind == v1::Model::TWIN ? kTwin : kPolicy;
}

// Checks a policy file or a twin file, and says what it holds.
absl::StatusOr<v1::Model> DescribeModel(const std::string& file);

// Adds `item`, which has its user and its labels, as the model that `file` holds.
absl::Status AddModel(Database& db, const v1::Model& model, const std::string& file, Item& item);

// As FindItem. A job's id means the model of this kind that the job made. FailedPrecondition if
// only another rig than `rig` has a match; an empty `rig` stands for all.
absl::StatusOr<Item> FindModel(Database& db, const std::string& reference, const std::string& kind,
                               const std::string& rig);

absl::Status LoadModel(Database& db, const Item& item, bool with_file, v1::Model& model);

}  // namespace flyball
