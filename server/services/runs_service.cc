#include <thread>
#include "absl/strings/str_cat.h"
#include "flyball/v1/runs.grpc.pb.h"
#include "server/history/catalog.h"
#include "server/history/labels.h"
#include "server/history/run_feed.h"
#include "server/history/runs.h"
#include "server/rigs/run_control.h"
#include "server/services/services.h"

namespace flyball {
namespace {

constexpr int kMaxCompared = 100;
// A watcher gets at most one update in the pause, and the rig is looked at after each interval.
constexpr std::chrono::milliseconds kRunWatchPause(30);
constexpr std::chrono::milliseconds kRunWatchInterval(250);

bool IsNews(const v1::RunUpdate& update, const v1::Run& sent) {
  const v1::Run& run = update.run();
  return !update.events().empty() || run.state() != sent.state() ||
         run.samples() != sent.samples() || run.policy() != sent.policy() ||
         run.gateway_offline() != sent.gateway_offline();
}

class RunsService final : public v1::Runs::Service {
 public:
  explicit RunsService(Backend& backend) : backend_(backend) {}

  grpc::Status Start(grpc::ServerContext* context, const v1::StartRunRequest* request,
                     v1::Run* run) override {
    return backend_.gate.Serve(
        context, "Runs.Start", v1::OPERATOR, [&](const Caller& caller) -> absl::Status {
          ASSIGN_OR_RETURN(const ItemKey key,
                           StartRun(backend_.store, backend_.fleet, caller, *request));
          return Load([&](Database& db) { return LoadItem(db, key); }, *run);
        });
  }

  grpc::Status Adjust(grpc::ServerContext* context, const v1::AdjustRunRequest* request,
                      v1::Run* run) override {
    return backend_.gate.Serve(
        context, "Runs.Adjust", v1::OPERATOR, [&](const Caller& caller) -> absl::Status {
          ASSIGN_OR_RETURN(const ItemKey key,
                           AdjustRun(backend_.store, backend_.fleet, caller, *request));
          return Load([&](Database& db) { return LoadItem(db, key); }, *run);
        });
  }

  grpc::Status Get(grpc::ServerContext* context, const v1::GetRequest* request,
                   v1::Run* run) override {
    return backend_.gate.Serve(context, "Runs.Get", v1::VIEWER, [&](const Caller&) {
      return Load([&](Database& db) { return FindItem(db, request->id(), {kRun}); }, *run);
    });
  }

  grpc::Status List(grpc::ServerContext* context, const v1::Query* query,
                    v1::RunPage* page) override {
    return backend_.gate.Serve(context, "Runs.List", v1::VIEWER, [&](const Caller&) {
      return ListPage(backend_.store, *query, kRun, *page->mutable_next_page_token(),
                      [&](const Item& item) {
                        v1::Run& run = *page->add_runs();
                        absl::Status status = Unpack(item, run);
                        Abridge(run);
                        backend_.fleet.MarkOffline(run);
                        return status;
                      });
    });
  }

  grpc::Status Watch(grpc::ServerContext* context, const v1::WatchRunRequest* request,
                     grpc::ServerWriter<v1::RunUpdate>* writer) override {
    return backend_.gate.Serve(
        context, "Runs.Watch", v1::VIEWER, [&](const Caller&) -> absl::Status {
          Store& store = backend_.store;
          ASSIGN_OR_RETURN(const Item item, store.Read([&](Database& db) {
            return FindItem(db, request->id(), {kRun});
          }));
          RunFeed feed(item.key, *request);
          v1::Run sent;
          for (std::uint64_t commits = 0; !context->IsCancelled();) {
            ASSIGN_OR_RETURN(v1::RunUpdate update,
                             store.Read([&](Database& db) { return feed.Next(db); }));
            backend_.fleet.MarkOffline(*update.mutable_run());
            if (IsNews(update, sent) && !writer->Write(update)) break;
            sent.Swap(update.mutable_run());
            if (sent.state() != v1::Run::RUNNING) return absl::OkStatus();
            std::this_thread::sleep_for(kRunWatchPause);
            commits = store.AwaitCommit(commits, kRunWatchInterval);
          }
          return ClientLeft();
        });
  }

  grpc::Status Compare(grpc::ServerContext* context, const v1::CompareRunsRequest* request,
                       v1::Comparison* comparison) override {
    return backend_.gate.Serve(
        context, "Runs.Compare", v1::VIEWER, [&](const Caller&) -> absl::Status {
          if (request->ids().empty() || request->ids_size() > kMaxCompared) {
            return absl::InvalidArgumentError(
                absl::StrCat("Compare from 1 to ", kMaxCompared, " runs."));
          }
          for (const std::string& id : request->ids()) {
            RETURN_IF_ERROR(backend_.store.Read([&](Database& db) -> absl::Status {
              ASSIGN_OR_RETURN(const Item item, FindItem(db, id, {kRun}));
              return Unpack(item, *comparison->add_runs());
            }));
          }
          AddRows(*comparison);
          return absl::OkStatus();
        });
  }

  grpc::Status KeepAdapted(grpc::ServerContext* context, const v1::KeepAdaptedRequest* request,
                           v1::Meta* meta) override {
    return backend_.gate.Serve(
        context, "Runs.KeepAdapted", v1::OPERATOR, [&](const Caller& caller) -> absl::Status {
          ASSIGN_OR_RETURN(Item policy, NewItem(kPolicy, caller.user, request->labels()));
          RETURN_IF_ERROR(backend_.store.Write(
              [&](Database& db) { return flyball::KeepAdapted(db, request->run(), policy); }));
          *meta = MetaOf(policy);
          return absl::OkStatus();
        });
  }

 private:
  absl::Status Load(absl::FunctionRef<absl::StatusOr<Item>(Database&)> find, v1::Run& run) {
    RETURN_IF_ERROR(backend_.store.Read([&](Database& db) -> absl::Status {
      ASSIGN_OR_RETURN(const Item item, find(db));
      return LoadRun(db, item, run);
    }));
    backend_.fleet.MarkOffline(run);
    return absl::OkStatus();
  }

  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeRunsService(Backend& backend) {
  return std::make_unique<RunsService>(backend);
}

}  // namespace flyball
