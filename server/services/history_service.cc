#include <algorithm>
#include "absl/strings/str_cat.h"
#include "flyball/v1/history.grpc.pb.h"
#include "server/access/audit.h"
#include "server/history/catalog.h"
#include "server/history/deletion.h"
#include "server/history/labels.h"
#include "server/history/reading.h"
#include "server/history/series.h"
#include "server/services/services.h"
#include "storage/lineage.h"

namespace flyball {
namespace {

absl::StatusOr<Item> FindAny(Database& db, const v1::ItemRequest& request) {
  if (request.kind().empty()) return FindItem(db, request.id(), AllKinds());
  if (std::ranges::count(AllKinds(), request.kind()) == 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("There is no kind of thing \"", request.kind(), "\"."));
  }
  return FindItem(db, request.id(), {request.kind()});
}

void Describe(const Family& family, v1::Lineage& lineage) {
  for (const Item& item : family.items) {
    v1::Lineage::Node& node = *lineage.add_nodes();
    *node.mutable_meta() = MetaOf(item);
    node.set_kind(item.kind);
    node.set_method(item.method);
    node.set_outcome(item.outcome);
    node.set_sha256(item.sha256);
    node.set_deleted(item.deleted);
  }
  for (const auto& [parent, child] : family.edges) {
    v1::Lineage::Edge& edge = *lineage.add_edges();
    edge.set_from(family.items[parent].id());
    edge.set_to(family.items[child].id());
  }
  lineage.set_truncated(family.truncated);
}

class HistoryService final : public v1::History::Service {
 public:
  explicit HistoryService(Backend& backend) : backend_(backend) {}

  grpc::Status Read(grpc::ServerContext* context, const v1::ReadRequest* request,
                    grpc::ServerWriter<v1::ReadResponse>* writer) override {
    return backend_.gate.Serve(context, "History.Read", v1::VIEWER, [&](const Caller&) {
      return ReadSource(backend_.store, *request, [&](const v1::ReadResponse& response) {
        return writer->Write(response) ? absl::OkStatus() : ClientLeft();
      });
    });
  }

  grpc::Status View(grpc::ServerContext* context, const v1::ViewRequest* request,
                    v1::Envelope* envelope) override {
    return backend_.gate.Serve(context, "History.View", v1::VIEWER, [&](const Caller&) {
      return backend_.store.Read([&](Database& db) { return ViewSource(db, *request, *envelope); });
    });
  }

  grpc::Status Inspect(grpc::ServerContext* context, const v1::InspectRequest* request,
                       v1::Report* report) override {
    return backend_.gate.Serve(context, "History.Inspect", v1::VIEWER, [&](const Caller&) {
      return InspectSources(backend_.store, *request, *report);
    });
  }

  grpc::Status GetLineage(grpc::ServerContext* context, const v1::ItemRequest* request,
                          v1::Lineage* lineage) override {
    return backend_.gate.Serve(context, "History.GetLineage", v1::VIEWER, [&](const Caller&) {
      return backend_.store.Read([&](Database& db) -> absl::Status {
        ASSIGN_OR_RETURN(const Item item, FindAny(db, *request));
        ASSIGN_OR_RETURN(const Family family, FamilyOf(db, item.key));
        lineage->set_id(item.id());
        Describe(family, *lineage);
        return absl::OkStatus();
      });
    });
  }

  grpc::Status Label(grpc::ServerContext* context, const v1::LabelRequest* request,
                     v1::Meta* meta) override {
    return backend_.gate.Serve(context, "History.Label", v1::OPERATOR, [&](const Caller&) {
      return backend_.store.Write([&](Database& db) -> absl::Status {
        ASSIGN_OR_RETURN(Item item, FindAny(db, request->item()));
        RETURN_IF_ERROR(ApplyLabels(*request, item));
        *meta = MetaOf(item);
        return SaveItem(db, item);
      });
    });
  }

  grpc::Status Delete(grpc::ServerContext* context, const v1::DeleteRequest* request,
                      v1::Empty*) override {
    return backend_.gate.Serve(
        context, "History.Delete", v1::OPERATOR, [&](const Caller& caller) -> absl::Status {
          ASSIGN_OR_RETURN(
              const Item deleted, backend_.store.Write([&](Database& db) -> absl::StatusOr<Item> {
                ASSIGN_OR_RETURN(Item item, FindAny(db, request->item()));
                const bool connected = backend_.fleet.Find(item.rig) != nullptr;
                RETURN_IF_ERROR(CheckDeletion(db, item, caller, request->force(), connected));
                RETURN_IF_ERROR(DeleteItem(db, item.key));
                return item;
              }));
          AuditAfterwards(backend_.store, caller, {"delete", deleted.rig, deleted.id()},
                          absl::OkStatus());
          return Purge(backend_.store, deleted.key);
        });
  }

 private:
  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeHistoryService(Backend& backend) {
  return std::make_unique<HistoryService>(backend);
}

}  // namespace flyball
