#include "server/access/audit.h"

#include "absl/time/clock.h"
#include "control/rig/status.h"
#include "proto/convert.h"
#include "server/process/log.h"

namespace flyball {
namespace {

constexpr std::size_t kMaxTextBytes = 2000;

std::string Clipped(const std::string& text) { return ValidUtf8(text.substr(0, kMaxTextBytes)); }

AuditRecord Open(const Caller& caller, const Action& action) {
  return {.time = absl::Now(),
          .user = caller.user,
          .peer = caller.peer,
          .action = action.name,
          .rig = Clipped(action.rig),
          .detail = Clipped(action.detail)};
}

void Close(Store& store, AuditRecord record, const absl::Status& result) {
  record.result = result.ok() ? "ok" : Clipped(std::string(result.message()));
  LogFailure("audit", store.WriteUrgently([&](Database& db) {
    AuditRecord attempt = record;  // One that fails must leave it no id.
    return SaveAudit(db, attempt);
  }));
}

}  // namespace

absl::Status Audited(Store& store, const Caller& caller, Action action,
                     absl::FunctionRef<absl::Status(std::string&)> deed) {
  AuditRecord record = Open(caller, action);
  RETURN_IF_ERROR(store.Write(SaveAudit, record));
  absl::Status result = deed(action.detail);
  record.detail = Clipped(action.detail);
  Close(store, std::move(record), result);
  return result;
}

absl::Status AuditWithin(Database& db, const Caller& caller, const Action& action) {
  AuditRecord record = Open(caller, action);
  record.result = "ok";
  return SaveAudit(db, record);
}

void AuditAfterwards(Store& store, const Caller& caller, const Action& action,
                     const absl::Status& result) {
  Close(store, Open(caller, action), result);
}

}  // namespace flyball
