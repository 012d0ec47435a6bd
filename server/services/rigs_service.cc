#include "control/rig/status.h"
#include "flyball/v1/rigs.grpc.pb.h"
#include "server/access/audit.h"
#include "server/process/log.h"
#include "server/services/services.h"

namespace flyball {
namespace {

constexpr std::chrono::seconds kStopTimeout(10);
constexpr std::chrono::seconds kDeviceTimeout(60);

class RigsService final : public v1::Rigs::Service {
 public:
  explicit RigsService(Backend& backend) : backend_(backend) {}

  grpc::Status List(grpc::ServerContext* context, const v1::Empty*, v1::RigList* list) override {
    return backend_.gate.Serve(context, "Rigs.List", v1::VIEWER,
                               [&](const Caller&) { return backend_.fleet.List(*list); });
  }

  grpc::Status Get(grpc::ServerContext* context, const v1::RigRequest* request,
                   v1::Rig* rig) override {
    return backend_.gate.Serve(context, "Rigs.Get", v1::VIEWER, [&](const Caller&) {
      return backend_.fleet.Describe(request->rig(), *rig);
    });
  }

  grpc::Status Probe(grpc::ServerContext* context, const v1::ProbeRequest* request,
                     v1::ProbeResult* result) override {
    return backend_.gate.Serve(
        context, "Rigs.Probe", v1::OPERATOR, [&](const Caller&) -> absl::Status {
          v1::Command command;
          command.mutable_probe()->set_trace(request->trace());
          ASSIGN_OR_RETURN(const v1::Reply reply, Order(request->rig(), command, kDeviceTimeout));
          *result = reply.probe();
          return absl::OkStatus();
        });
  }

  // Nothing that needs the disk, or can fail, comes before the command.
  grpc::Status Stop(grpc::ServerContext* context, const v1::RigRequest* request,
                    v1::Rig* rig) override {
    return backend_.gate.Serve(
        context, "Rigs.Stop", v1::OPERATOR, [&](const Caller& caller) -> absl::Status {
          ASSIGN_OR_RETURN(const auto session, backend_.fleet.Reach(request->rig()));
          const std::string run_key = session->status().run_key();
          v1::Command command;
          command.mutable_stop()->set_user(caller.user);
          absl::Status status = session->Order(command, kStopTimeout).status();
          LogFailure("stop", backend_.fleet.DescribeStopped(request->rig(), run_key, *rig));
          AuditAfterwards(backend_.store, caller, {"stop", request->rig(), rig->run()}, status);
          return status;
        });
  }

  grpc::Status Reset(grpc::ServerContext* context, const v1::RigRequest* request,
                     v1::Rig* rig) override {
    return backend_.gate.Serve(
        context, "Rigs.Reset", v1::OPERATOR, [&](const Caller& caller) -> absl::Status {
          v1::Command command;
          command.mutable_reset();
          RETURN_IF_ERROR(
              Audited(backend_.store, caller, {"reset", request->rig()}, [&](std::string&) {
                return Order(request->rig(), command, kDeviceTimeout).status();
              }));
          return backend_.fleet.Describe(request->rig(), *rig);
        });
  }

 private:
  absl::StatusOr<v1::Reply> Order(const std::string& rig, const v1::Command& command,
                                  std::chrono::seconds timeout) {
    ASSIGN_OR_RETURN(const auto session, backend_.fleet.Reach(rig));
    return session->Order(command, timeout);
  }

  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeRigsService(Backend& backend) {
  return std::make_unique<RigsService>(backend);
}

}  // namespace flyball
