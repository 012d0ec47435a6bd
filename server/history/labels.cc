#include "server/history/labels.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr std::size_t kMaxWordBytes = 200;
constexpr std::size_t kMaxNoteBytes = 10'000;
constexpr std::size_t kMaxTags = 100;

absl::Status CheckHandle(const char* what, const std::string& word) {
  RETURN_IF_ERROR(CheckWord(what, word));
  if (!IsReserved(word)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "\"", word, "\" cannot be a ", what, ", because it already works as an id. Choose another."));
}

}  // namespace

absl::Status CheckWord(const char* what, const std::string& word) {
  if (word.size() <= kMaxWordBytes && std::ranges::none_of(word, absl::ascii_iscntrl)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("A ", what, " must be one line of at most ", kMaxWordBytes, " bytes."));
}

absl::Status ApplyLabels(const v1::Labels& labels, Item& item) {
  RETURN_IF_ERROR(CheckHandle("name", labels.name()));
  if (labels.note().size() > kMaxNoteBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("A note has at most ", kMaxNoteBytes, " bytes."));
  }
  if (!labels.name().empty()) item.name = labels.name();
  if (!labels.note().empty()) item.note = labels.note();
  for (const std::string& tag : labels.tags()) {
    if (tag.empty()) return absl::InvalidArgumentError("A tag cannot be empty.");
    RETURN_IF_ERROR(CheckHandle("tag", tag));
    item.tags.insert(tag);
    if (item.tags.size() > kMaxTags) {
      return absl::InvalidArgumentError(absl::StrCat("One thing has at most ", kMaxTags, " tags."));
    }
  }
  return absl::OkStatus();
}

absl::Status ApplyLabels(const v1::LabelRequest& request, Item& item) {
  const bool renamed = request.has_name() && request.seen().name() != item.name;
  const bool renoted = request.has_note() && request.seen().note() != item.note;
  if (request.has_seen() && (renamed || renoted)) {
    return absl::AbortedError(absl::StrCat("Someone else has changed the ",
                                           renamed ? "name" : "note", " of ", item.id(),
                                           " meanwhile, so nothing was saved."));
  }
  if (request.has_name()) item.name.clear();
  if (request.has_note()) item.note.clear();
  for (const std::string& tag : request.remove_tags()) item.tags.erase(tag);
  v1::Labels labels;
  labels.set_name(request.name());
  labels.set_note(request.note());
  *labels.mutable_tags() = request.add_tags();
  return ApplyLabels(labels, item);
}

absl::StatusOr<Item> NewItem(const char* kind, const std::string& user, const v1::Labels& labels,
                             const std::string& request_id) {
  RETURN_IF_ERROR(CheckWord("request id", request_id));
  Item item{.kind = kind, .user = user, .request_id = request_id};
  RETURN_IF_ERROR(ApplyLabels(labels, item));
  return item;
}

}  // namespace flyball
