#include <fcntl.h>
#include <unistd.h>
#include <optional>
#include "absl/cleanup/cleanup.h"
#include "flyball/v1/admin.grpc.pb.h"
#include "proto/convert.h"
#include "proto/file.h"
#include "proto/sha256.h"
#include "server/access/audit.h"
#include "server/access/tls.h"
#include "server/history/catalog.h"
#include "server/process/home_lock.h"
#include "server/services/services.h"
#include "storage/upkeep.h"

namespace flyball {
namespace {

constexpr std::size_t kBackupChunkBytes = 1 << 20;

v1::AuditEntry ToEntry(const AuditRecord& record) {
  v1::AuditEntry entry;
  *entry.mutable_time() = ToProto(record.time);
  entry.set_user(record.user);
  entry.set_peer(record.peer);
  entry.set_action(record.action);
  entry.set_rig(record.rig);
  entry.set_detail(record.detail);
  entry.set_result(record.result);
  return entry;
}

class AdminService final : public v1::Admin::Service {
 public:
  explicit AdminService(Backend& backend) : backend_(backend) {}

  grpc::Status WhoAmI(grpc::ServerContext* context, const v1::Empty*,
                      v1::Identity* identity) override {
    return backend_.gate.Serve(context, "Admin.WhoAmI", kAnyRole, [&](const Caller& caller) {
      identity->set_user(caller.user);
      identity->set_role(caller.role);
      identity->set_server_version(FLYBALL_VERSION);
      return absl::OkStatus();
    });
  }

  grpc::Status CreateToken(grpc::ServerContext* context, const v1::Token* token,
                           v1::Credentials* credentials) override {
    return backend_.gate.Serve(context, "Admin.CreateToken", v1::ADMIN, [&](const Caller& caller) {
      const Action action{"enrol", token->rig(),
                          token->name() + " as " + v1::Role_Name(token->role())};
      return Audited(backend_.store, caller, action, [&](std::string&) -> absl::Status {
        ASSIGN_OR_RETURN(*credentials, Directions());
        ASSIGN_OR_RETURN(*credentials->mutable_token(), backend_.gate.CreateToken(*token));
        return absl::OkStatus();
      });
    });
  }

  grpc::Status ListTokens(grpc::ServerContext* context, const v1::Empty*,
                          v1::TokenList* list) override {
    return backend_.gate.Serve(context, "Admin.ListTokens", v1::ADMIN, [&](const Caller&) {
      *list = backend_.gate.ListTokens();
      return absl::OkStatus();
    });
  }

  grpc::Status RevokeToken(grpc::ServerContext* context, const v1::GetRequest* request,
                           v1::Token* token) override {
    return backend_.gate.Serve(context, "Admin.RevokeToken", v1::ADMIN, [&](const Caller& caller) {
      return Audited(backend_.store, caller, {"revoke", "", request->id()},
                     [&](std::string&) -> absl::Status {
                       ASSIGN_OR_RETURN(*token, backend_.gate.RevokeToken(request->id()));
                       return absl::OkStatus();
                     });
    });
  }

  grpc::Status ListAudit(grpc::ServerContext* context, const v1::Query* query,
                         v1::AuditPage* out) override {
    return backend_.gate.Serve(
        context, "Admin.ListAudit", v1::ADMIN, [&](const Caller&) -> absl::Status {
          ASSIGN_OR_RETURN(const ItemQuery filter, ToItemQuery(*query, ""));
          ASSIGN_OR_RETURN(const AuditPage page, backend_.store.Read([&](Database& db) {
            return flyball::ListAudit(db, filter);
          }));
          for (const AuditRecord& record : page.records) *out->add_entries() = ToEntry(record);
          out->set_next_page_token(page.next_page_token);
          return absl::OkStatus();
        });
  }

  grpc::Status Backup(grpc::ServerContext* context, const v1::Empty*,
                      grpc::ServerWriter<v1::BackupChunk>* writer) override {
    return backend_.gate.Serve(context, "Admin.Backup", v1::ADMIN, [&](const Caller& caller) {
      absl::Status status = SendBackup(*writer);
      AuditAfterwards(backend_.store, caller, {"backup"}, status);
      return status;
    });
  }

  grpc::Status Check(grpc::ServerContext* context, const v1::Empty*,
                     v1::CheckResult* result) override {
    return backend_.gate.Serve(
        context, "Admin.Check", v1::ADMIN, [&](const Caller&) -> absl::Status {
          ASSIGN_OR_RETURN(const auto db, Database::OpenReadOnly(backend_.store.path()));
          const Checkup checkup = CheckDatabase(*db);
          for (const std::string& problem : checkup.problems)
            result->add_problems(ValidUtf8(problem));
          result->set_items(checkup.items);
          result->set_sample_blocks(checkup.blocks);
          return absl::OkStatus();
        });
  }

 private:
  // How to reach the TCP listener, or the one that `flyball-server` will open.
  absl::StatusOr<v1::Credentials> Directions() const {
    v1::Credentials credentials = backend_.listener();
    if (!credentials.address().empty()) return credentials;
    ASSIGN_OR_RETURN(const std::optional<TlsSetup> tls, LoadTls(backend_.home));
    credentials.set_address((tls ? tls->address : HostAndPort{"127.0.0.1"}).address());
    if (tls) credentials.set_certificate(tls->authority);
    return credentials;
  }

  absl::Status SendBackup(grpc::ServerWriter<v1::BackupChunk>& writer) const {
    const std::string copy = backend_.home / kScratchFolder / RandomHex();
    const absl::Cleanup remove = [&] { unlink(copy.c_str()); };
    RETURN_IF_ERROR(BackUp(backend_.store.path(), copy));
    const Descriptor file(open(copy.c_str(), O_RDONLY | O_CLOEXEC));
    v1::BackupChunk chunk;
    for (std::string& data = *chunk.mutable_data();;) {
      data.resize(kBackupChunkBytes);
      const ssize_t count = read(file.get(), data.data(), data.size());
      if (count <= 0) return count == 0 ? absl::OkStatus() : FileError("read", copy);
      data.resize(count);
      if (!writer.Write(chunk)) return ClientLeft();
    }
  }

  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeAdminService(Backend& backend) {
  return std::make_unique<AdminService>(backend);
}

}  // namespace flyball
