#include "absl/strings/str_cat.h"
#include "control/rig/status.h"
#include "flyball/v1/gateways.grpc.pb.h"
#include "server/rigs/ingestion.h"
#include "server/services/services.h"

namespace flyball {
namespace {

using CommandStream = grpc::ServerReaderWriter<v1::Command, v1::GatewayMessage>;
using DeliveryStream = grpc::ServerReaderWriter<v1::Acknowledgement, v1::Delivery>;

// The gateway's rig file, if the caller may speak for that rig.
absl::StatusOr<RigFile> Greet(const Caller& caller, const v1::Hello& hello) {
  if (hello.rig_file().empty()) {
    return absl::InvalidArgumentError("A gateway begins with a hello that holds its rig file.");
  }
  ASSIGN_OR_RETURN(RigFile file, ParseRigFile(hello.rig_file(), "the gateway's rig file"));
  if (caller.role == v1::ADMIN || caller.rig == file.rig.name) return file;
  return absl::PermissionDeniedError(absl::StrCat("The token of ", caller.user, " is for the rig ",
                                                  caller.rig, ", and not for ", file.rig.name,
                                                  "."));
}

class GatewaysService final : public v1::Gateways::Service {
 public:
  explicit GatewaysService(Backend& backend) : backend_(backend) {}

  grpc::Status Connect(grpc::ServerContext* context, CommandStream* stream) override {
    return backend_.gate.Serve(
        context, "Gateways.Connect", v1::GATEWAY, [&](const Caller& caller) -> absl::Status {
          v1::GatewayMessage message;
          stream->Read(&message);
          ASSIGN_OR_RETURN(RigFile file, Greet(caller, message.hello()));
          const auto session = std::make_shared<GatewaySession>(
              std::move(file), message.hello().instance(), message.status(),
              GatewaySession::Stream{
                  [=](const v1::Command& command) { return stream->Write(command); },
                  [=] { context->TryCancel(); }});
          RETURN_IF_ERROR(backend_.fleet.Join(session, message.hello()));
          session->Welcome();
          while (stream->Read(&message)) session->Receive(message);
          backend_.fleet.Leave(session);
          session->Close();
          return absl::OkStatus();
        });
  }

  grpc::Status Deliver(grpc::ServerContext* context, DeliveryStream* stream) override {
    return backend_.gate.Serve(
        context, "Gateways.Deliver", v1::GATEWAY, [&](const Caller& caller) -> absl::Status {
          v1::Delivery delivery;
          stream->Read(&delivery);
          ASSIGN_OR_RETURN(const RigFile file, Greet(caller, delivery.hello()));
          do {
            const auto ingest = [&] { return Ingest(backend_.store, file, caller.user, delivery); };
            const std::shared_ptr<GatewaySession> session = backend_.fleet.Find(file.rig.name);
            RETURN_IF_ERROR(session != nullptr ? session->Busy(ingest) : ingest());
            v1::Acknowledgement acknowledgement;
            for (const v1::Batch& batch : delivery.batches()) {
              acknowledgement.set_sequence(batch.sequence());
              backend_.delivered_samples += batch.samples().time_size();
            }
            if (!stream->Write(acknowledgement)) return ClientLeft();
          } while (stream->Read(&delivery));
          return absl::OkStatus();
        });
  }

 private:
  Backend& backend_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeGatewaysService(Backend& backend) {
  return std::make_unique<GatewaysService>(backend);
}

}  // namespace flyball
