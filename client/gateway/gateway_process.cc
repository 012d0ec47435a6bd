#include "client/gateway/gateway_process.h"

#include "client/gateway/gateway_child.h"
#include "client/gateway/nearby_gateway.h"
#include "control/rig/number.h"
#include "control/rig/rig_file.h"
#include "flyball/v1/rigs.grpc.pb.h"
#include "proto/status.h"

namespace flyball {
namespace {

absl::StatusOr<std::unique_ptr<GatewayChild>> StartChild(const std::vector<std::string>& words) {
  ASSIGN_OR_RETURN(std::unique_ptr<GatewayChild> child, GatewayChild::Start(words));
  RETURN_IF_ERROR(child->Read("ready\n").status());
  return child;
}

absl::Status CheckSameServer(const local::Description& gateway, const Connection& server) {
  v1::RigRequest request;
  request.set_rig(gateway.rig_name());
  const absl::StatusOr<v1::Rig> rig = server.Call(&v1::Rigs::Stub::Get, request);
  if (!absl::IsNotFound(rig.status())) RETURN_IF_ERROR(rig.status());
  if (rig.ok() && rig->gateway_instance() == gateway.instance()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat(gateway.rig_name(),
                   " is busy: its gateway on this machine is not connected to this command's "
                   "server. Give the same --server as it has, or end it."));
}

}  // namespace

struct GatewayProcess::Parts {
  // Ties the next run of a gateway that was already there to this program's life.
  absl::Status Lease() {
    lease = gateway->stub().Lease(&lease_context);
    v1::Empty granted;
    return lease->Read(&granted) ? absl::OkStatus()
                                 : FromGrpc(std::exchange(lease, nullptr)->Finish());
  }

  std::vector<std::string> words;  // That start the child.
  std::unique_ptr<GatewayChild> child;
  std::optional<NearbyGateway> gateway;
  grpc::ClientContext lease_context;
  std::unique_ptr<grpc::ClientReaderWriter<v1::Empty, v1::Empty>> lease;
};

absl::StatusOr<std::unique_ptr<GatewayProcess>> GatewayProcess::Start(
    const std::string& rig_path, const Arguments& arguments, const Connection& server,
    const GatewayOptions& options) {
  ASSIGN_OR_RETURN(const RigFile file, ReadRigFile(rig_path));
  ASSIGN_OR_RETURN(const GatewayFolder folder, GatewayFolder::For(file.rig.name));
  auto parts = std::make_unique<Parts>();
  parts->gateway = NearbyGateway::In(folder);
  if (parts->gateway && !parts->gateway->description().leaving()) {
    RETURN_IF_ERROR(parts->gateway->CheckServes(file.text));
    RETURN_IF_ERROR(parts->Lease());
    RETURN_IF_ERROR(CheckSameServer(parts->gateway->description(), server));
  } else {
    parts->words = {"--temporary", "--rig", rig_path, "--speed", FormatNumber(options.speed)};
    for (const std::string option : {"--server", "--token-file", "--ca"}) {
      if (arguments.Has(option))
        parts->words.insert(parts->words.end(), {option, arguments.Text(option)});
    }
    ASSIGN_OR_RETURN(parts->child, StartChild(parts->words));
    parts->gateway = NearbyGateway::In(folder);
    if (!parts->gateway)
      return absl::UnavailableError("The gateway ended just after it had started.");
  }
  return std::unique_ptr<GatewayProcess>(new GatewayProcess(std::move(parts)));
}

GatewayProcess::GatewayProcess(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

GatewayProcess::~GatewayProcess() {
  if (parts_->lease) {
    parts_->lease->WritesDone();
    parts_->lease->Finish();
  } else if (!State().gateway_alive) {
    // Another one, for a moment, delivers what the dead one had spooled.
    StartChild(parts_->words).IgnoreError();
  }
}

const std::string& GatewayProcess::rig_name() const {
  return parts_->gateway->description().rig_name();
}

absl::Status GatewayProcess::Stop() { return parts_->gateway->Stop(); }

GatewayProcess::RunState GatewayProcess::State() {
  const std::optional<local::Description> now = Describe(parts_->gateway->stub());
  if (now && now->instance() == parts_->gateway->description().instance()) {
    return {.gateway_alive = true, .running = !now->status().run_key().empty(), .end = now->end()};
  }
  RunState state;
  state.end.set_reason(
      "Its gateway's process ended. If that was sudden, the guardian has written the safe values.");
  return state;
}

}  // namespace flyball
