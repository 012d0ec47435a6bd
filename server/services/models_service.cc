#include "flyball/v1/models.grpc.pb.h"
#include "server/history/catalog.h"
#include "server/history/labels.h"
#include "server/history/models.h"
#include "server/services/services.h"

namespace flyball {
namespace {

// The stored model with the same file, with the labels added to it, or else a new one.
absl::StatusOr<Item> Adopt(Database& db, const v1::UploadModelRequest& request,
                           const v1::Model& model, const std::string& user) {
  const char* kind = model.kind() == v1::Model::TWIN ? kTwin : kPolicy;
  ASSIGN_OR_RETURN(const std::vector<Item> equal, FindByHash(db, kind, model.sha256()));
  Item item = equal.empty() ? Item{.user = user} : equal.front();
  RETURN_IF_ERROR(ApplyLabels(request.labels(), item));
  RETURN_IF_ERROR(equal.empty() ? AddModel(db, model, request.file(), item) : SaveItem(db, item));
  return item;
}

class ModelsService final : public v1::Models::Service {
 public:
  explicit ModelsService(Backend& backend) : backend_(backend) {}

  grpc::Status Upload(grpc::ServerContext* context, const v1::UploadModelRequest* request,
                      v1::Model* model) override {
    return backend_.gate.Serve(
        context, "Models.Upload", v1::OPERATOR, [&](const Caller& caller) -> absl::Status {
          ASSIGN_OR_RETURN(const v1::Model described, DescribeModel(request->file()));
          return backend_.store.Write([&](Database& db) -> absl::Status {
            ASSIGN_OR_RETURN(const Item item, Adopt(db, *request, described, caller.user));
            return LoadModel(db, item, false, *model);
          });
        });
  }

  grpc::Status Get(grpc::ServerContext* context, const v1::GetModelRequest* request,
                   v1::Model* model) override {
    return backend_.gate.Serve(context, "Models.Get", v1::VIEWER, [&](const Caller&) {
      return backend_.store.Read([&](Database& db) -> absl::Status {
        const std::string& id = request->id();
        const bool twin = request->kind() == v1::Model::TWIN;
        // An id says what it is, whichever kind was asked for.
        const bool by_id = IsReserved(id) && (id.starts_with(kTwin) || id.starts_with(kPolicy));
        ASSIGN_OR_RETURN(const Item item, by_id ? FindItem(db, id, {kPolicy, kTwin})
                                                : FindModel(db, id, twin ? kTwin : kPolicy));
        return LoadModel(db, item, request->with_file(), *model);
      });
    });
  }

  grpc::Status ListPolicies(grpc::ServerContext* context, const v1::Query* query,
                            v1::ModelPage* page) override {
    return backend_.gate.Serve(context, "Models.ListPolicies", v1::VIEWER,
                               [&](const Caller&) { return List(*query, kPolicy, *page); });
  }

  grpc::Status ListTwins(grpc::ServerContext* context, const v1::Query* query,
                         v1::ModelPage* page) override {
    return backend_.gate.Serve(context, "Models.ListTwins", v1::VIEWER,
                               [&](const Caller&) { return List(*query, kTwin, *page); });
  }

 private:
  absl::Status List(const v1::Query& query, const char* kind, v1::ModelPage& page) {
    return ListPage(backend_.store, query, kind, *page.mutable_next_page_token(),
                    [&](const Item& item) { return Unpack(item, *page.add_models()); });
  }

  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeModelsService(Backend& backend) {
  return std::make_unique<ModelsService>(backend);
}

}  // namespace flyball
