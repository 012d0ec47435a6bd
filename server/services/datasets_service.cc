#include "flyball/v1/datasets.grpc.pb.h"
#include "server/history/catalog.h"
#include "server/history/dataset_upload.h"
#include "server/services/services.h"
#include "storage/attachments.h"

namespace flyball {
namespace {

absl::Status LoadDataset(Database& db, const Item& item, v1::Dataset& dataset) {
  RETURN_IF_ERROR(Unpack(item, dataset));
  ASSIGN_OR_RETURN(*dataset.mutable_rig_file(), Attachment(db, item.key, kRigFileRole));
  return absl::OkStatus();
}

// gRPC ends a stream alike when its client finishes, dies or sends what cannot be parsed.
absl::StatusOr<Item> ReceiveDataset(Store& store, const Caller& caller,
                                    grpc::ServerReader<v1::UploadDatasetRequest>& reader) {
  v1::UploadDatasetRequest request;
  if (!reader.Read(&request) || !request.has_header()) {
    return absl::InvalidArgumentError("An upload begins with a header, whose text must be UTF-8.");
  }
  ASSIGN_OR_RETURN(const auto upload, DatasetUpload::Begin(store, caller.user, request.header()));
  do {
    RETURN_IF_ERROR(upload->Add(request.samples()));
    if (request.finish()) return upload->Finish();
  } while (reader.Read(&request));
  return absl::InvalidArgumentError("The upload ended without `finish`, so nothing was stored.");
}

class DatasetsService final : public v1::Datasets::Service {
 public:
  explicit DatasetsService(Backend& backend) : backend_(backend) {}

  grpc::Status Upload(grpc::ServerContext* context,
                      grpc::ServerReader<v1::UploadDatasetRequest>* reader,
                      v1::Dataset* dataset) override {
    return backend_.gate.Serve(
        context, "Datasets.Upload", v1::OPERATOR, [&](const Caller& caller) -> absl::Status {
          ASSIGN_OR_RETURN(const Item item, ReceiveDataset(backend_.store, caller, *reader));
          return backend_.store.Read([&](Database& db) { return LoadDataset(db, item, *dataset); });
        });
  }

  grpc::Status Get(grpc::ServerContext* context, const v1::GetRequest* request,
                   v1::Dataset* dataset) override {
    return backend_.gate.Serve(context, "Datasets.Get", v1::VIEWER, [&](const Caller&) {
      return backend_.store.Read([&](Database& db) -> absl::Status {
        ASSIGN_OR_RETURN(const Item item, FindItem(db, request->id(), {kDataset}));
        return LoadDataset(db, item, *dataset);
      });
    });
  }

  grpc::Status List(grpc::ServerContext* context, const v1::Query* query,
                    v1::DatasetPage* page) override {
    return backend_.gate.Serve(context, "Datasets.List", v1::VIEWER, [&](const Caller&) {
      return ListPage(backend_.store, *query, kDataset, *page->mutable_next_page_token(),
                      [&](const Item& item) {
                        v1::Dataset& dataset = *page->add_datasets();
                        absl::Status status = Unpack(item, dataset);
                        dataset.clear_signature();
                        dataset.clear_tracks();
                        return status;
                      });
    });
  }

 private:
  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeDatasetsService(Backend& backend) {
  return std::make_unique<DatasetsService>(backend);
}

}  // namespace flyball
