// What people may call things.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "flyball/v1/common.pb.h"
#include "flyball/v1/history.pb.h"
#include "storage/items.h"

namespace flyball {

// InvalidArgument if it is over 200 bytes, or holds a control character. `what` is for the message.
absl::Status CheckWord(const char* what, const std::string& word);

// These check the labels, and add them to the item's.
absl::Status ApplyLabels(const v1::Labels& labels, Item& item);
absl::Status ApplyLabels(const v1::LabelRequest& request, Item& item);

// An item that has yet to be added.
absl::StatusOr<Item> NewItem(const char* kind, const std::string& user, const v1::Labels& labels,
                             const std::string& request_id = "");

}  // namespace flyball
