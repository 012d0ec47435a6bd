#include "server/history/relabelling.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "control/rig/status.h"
#include "server/access/audit.h"

namespace flyball {

absl::Status SaveRelabelled(Database& db, const Caller& caller, const Item& before,
                            const Item& after) {
  std::vector<std::string> changes;
  if (after.name != before.name) {
    changes.push_back(absl::StrCat("name \"", before.name, "\" to \"", after.name, "\""));
  }
  for (const std::string& tag : after.tags) {
    if (!before.tags.contains(tag)) changes.push_back(absl::StrCat("tag \"", tag, "\" added"));
  }
  for (const std::string& tag : before.tags) {
    if (!after.tags.contains(tag)) changes.push_back(absl::StrCat("tag \"", tag, "\" removed"));
  }
  if (after.note != before.note) changes.emplace_back("note changed");
  if (changes.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(SaveItem(db, after));
  return AuditWithin(db, caller,
                     {"label", after.rig, after.id() + ": " + absl::StrJoin(changes, ", ")});
}

}  // namespace flyball
