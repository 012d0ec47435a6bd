// Between the API's resources and the store's items. An item's summary is its message, less the
// Meta and less what is large, which is attached as files.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "control/rig/rig_file.h"
#include "control/rig/status.h"
#include "flyball/v1/common.pb.h"
#include "storage/query.h"
#include "storage/store.h"

namespace flyball {

// The roles of attachments.
inline constexpr char kRigFileRole[] = "rig";
inline constexpr char kModelRole[] = "model";
inline constexpr char kReportRole[] = "report";
inline constexpr char kAdaptedRole[] = "adapted";  // What a policy learned during a run.
inline constexpr char kHashesRole[] = "hashes";    // Of a job's sources, when it was queued.
inline constexpr char kDetailRole[] = "detail";    // More of the item's message, to be merged in.

// Outcomes that the server itself looks for.
inline constexpr char kQueued[] = "queued";
inline constexpr char kRunning[] = "running";

inline bool HasEnded(const Item& item) {
  return item.outcome != kQueued && item.outcome != kRunning;
}

// InvalidArgument unless `given` is empty or a choice, so that a misspelt filter does not look like
// an empty history.
absl::Status CheckChoice(const char* what, const std::string& given,
                         const std::vector<std::string>& choices);

v1::Meta MetaOf(const Item& item);

absl::Status MergeStored(const std::string& bytes, google::protobuf::Message& message);
absl::Status MergeAttachment(Database& db, ItemKey key, const char* role,
                             google::protobuf::Message& message);

template <typename Message>
absl::Status Unpack(const Item& item, Message& message) {
  message.Clear();
  RETURN_IF_ERROR(MergeStored(item.summary, message));
  *message.mutable_meta() = MetaOf(item);
  return absl::OkStatus();
}

template <typename Message>
void Pack(Message message, Item& item) {
  message.clear_meta();
  item.summary = message.SerializeAsString();
}

// Checks the query's limits.
absl::StatusOr<ItemQuery> ToItemQuery(const v1::Query& query, const std::string& kind);

absl::StatusOr<ItemPage> FindPage(Database& db, const v1::Query& query, const std::string& kind);

// Fills `page`, whose list is `messages`. `finish` has the last word on each message.
template <typename Message>
absl::Status ListPage(Store& store, const v1::Query& query, const std::string& kind, auto& page,
                      google::protobuf::RepeatedPtrField<Message>* messages, auto finish) {
  ASSIGN_OR_RETURN(const ItemPage found, store.Read(FindPage, query, kind));
  for (const Item& item : found.items) {
    RETURN_IF_ERROR(Unpack(item, *messages->Add()));
    finish(item, *messages->rbegin());
  }
  page.set_next_page_token(found.next_page_token);
  return absl::OkStatus();
}

// The rig file's text if there is any, and otherwise that of the rig with this name.
absl::StatusOr<RigFile> ResolveRigFile(Database& db, const std::string& text,
                                       const std::string& rig);
// The rig file as it was when the item was made.
absl::StatusOr<RigFile> RigFileOf(Database& db, const Item& item);

}  // namespace flyball
