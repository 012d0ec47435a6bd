#include <thread>
#include "flyball/v1/jobs.grpc.pb.h"
#include "server/history/catalog.h"
#include "server/services/services.h"

namespace flyball {
namespace {

// Progress is looked at this often, and an end is seen sooner.
constexpr std::chrono::milliseconds kProgressInterval(100);
constexpr std::chrono::milliseconds kJobWatchPause(10);

class JobsService final : public v1::Jobs::Service {
 public:
  explicit JobsService(Backend& backend) : backend_(backend) {}

  grpc::Status Create(grpc::ServerContext* context, const v1::CreateJobRequest* request,
                      v1::JobPage* page) override {
    return backend_.gate.Serve(
        context, "Jobs.Create", v1::OPERATOR, [&](const Caller& caller) -> absl::Status {
          ASSIGN_OR_RETURN(const std::vector<Item> jobs, backend_.jobs.Add(caller.user, *request));
          for (const Item& item : jobs) RETURN_IF_ERROR(Unpack(item, *page->add_jobs()));
          return absl::OkStatus();
        });
  }

  grpc::Status Get(grpc::ServerContext* context, const v1::GetRequest* request,
                   v1::Job* job) override {
    return backend_.gate.Serve(context, "Jobs.Get", v1::VIEWER,
                               [&](const Caller&) { return Load(request->id(), *job).status(); });
  }

  grpc::Status List(grpc::ServerContext* context, const v1::Query* query,
                    v1::JobPage* page) override {
    return backend_.gate.Serve(context, "Jobs.List", v1::VIEWER, [&](const Caller&) {
      return ListPage(backend_.store, *query, kJob, *page->mutable_next_page_token(),
                      [&](const Item& item) {
                        v1::Job& job = *page->add_jobs();
                        absl::Status status = Unpack(item, job);
                        backend_.jobs.AddProgress(item.key, job);
                        return status;
                      });
    });
  }

  grpc::Status Watch(grpc::ServerContext* context, const v1::GetRequest* request,
                     grpc::ServerWriter<v1::Job>* writer) override {
    return backend_.gate.Serve(context, "Jobs.Watch", v1::VIEWER,
                               [&](const Caller&) -> absl::Status {
                                 std::string id = request->id();
                                 v1::Job sent;
                                 for (std::uint64_t commits = 0; !context->IsCancelled();) {
                                   v1::Job job;
                                   ASSIGN_OR_RETURN(const Item item, Load(id, job));
                                   id = item.id();
                                   if (job.state() != sent.state() || job.stage() != sent.stage() ||
                                       job.fraction() != sent.fraction()) {
                                     if (!writer->Write(sent = job)) break;
                                   }
                                   if (HasEnded(item)) return absl::OkStatus();
                                   std::this_thread::sleep_for(kJobWatchPause);
                                   commits = backend_.store.AwaitCommit(commits, kProgressInterval);
                                 }
                                 return ClientLeft();
                               });
  }

  grpc::Status Cancel(grpc::ServerContext* context, const v1::GetRequest* request,
                      v1::Job* job) override {
    return backend_.gate.Serve(context, "Jobs.Cancel", v1::OPERATOR,
                               [&](const Caller&) -> absl::Status {
                                 ASSIGN_OR_RETURN(const Item item, Load(request->id(), *job));
                                 RETURN_IF_ERROR(backend_.jobs.Cancel(item.key));
                                 return Load(item.id(), *job).status();
                               });
  }

 private:
  absl::StatusOr<Item> Load(const std::string& reference, v1::Job& job) {
    ASSIGN_OR_RETURN(Item found, backend_.store.Read([&](Database& db) -> absl::StatusOr<Item> {
      ASSIGN_OR_RETURN(Item item, FindItem(db, reference, {kJob}));
      RETURN_IF_ERROR(LoadJob(db, item, job));
      return item;
    }));
    backend_.jobs.AddProgress(found.key, job);
    return found;
  }

  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeJobsService(Backend& backend) {
  return std::make_unique<JobsService>(backend);
}

}  // namespace flyball
