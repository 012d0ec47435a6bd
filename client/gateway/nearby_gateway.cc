#include "client/gateway/nearby_gateway.h"

#include <pwd.h>
#include <unistd.h>

#include "control/rig/status.h"
#include "proto/convert.h"
#include "proto/status.h"

namespace flyball {

std::optional<NearbyGateway> NearbyGateway::In(const GatewayFolder& folder) {
  if (access(folder.socket().c_str(), F_OK) != 0) return std::nullopt;
  NearbyGateway gateway;
  gateway.stub_ = folder.Dial();
  std::optional<local::Description> description = Describe(*gateway.stub_);
  if (!description) return std::nullopt;
  gateway.description_ = *std::move(description);
  return gateway;
}

std::optional<NearbyGateway> NearbyGateway::Serving(const std::string& rig_path) {
  std::error_code missing;
  const std::string path =
      std::filesystem::weakly_canonical(std::filesystem::absolute(rig_path, missing), missing);
  for (const GatewayFolder& folder : GatewayFolder::All()) {
    std::optional<NearbyGateway> gateway = In(folder);
    if (gateway && gateway->description_.rig_path() == path && !gateway->description_.leaving())
      return gateway;
  }
  return std::nullopt;
}

absl::StatusOr<v1::Reply> NearbyGateway::Execute(const v1::Command& command) const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
  v1::Reply reply;
  if (const grpc::Status sent = stub_->Execute(&context, command, &reply); !sent.ok()) {
    return absl::UnavailableError(absl::StrCat(
        "The gateway of ", description_.rig_name(), " did not answer (", sent.error_message(),
        "). If it has died, its guardian writes the safe values."));
  }
  RETURN_IF_ERROR(FromProto(reply.error()));
  return reply;
}

absl::Status NearbyGateway::Stop() const {
  const passwd* user = getpwuid(getuid());
  v1::Command command;
  command.mutable_stop()->set_user(user ? ValidUtf8(user->pw_name)
                                        : absl::StrCat("user ", getuid()));
  return Execute(command).status();
}

absl::Status NearbyGateway::CheckServes(const std::string& text) const {
  if (description_.rig_file() == text) return absl::OkStatus();
  if (description_.temporary() || !description_.status().run_key().empty())
    return BusyError(description_);
  return absl::FailedPreconditionError(absl::StrCat(
      "A gateway for ", description_.rig_name(),
      " is running on this machine with a different rig file: ", description_.rig_path(),
      ", as it was when the gateway started. Restart or end that gateway, or give the rig's name "
      "to use it as it is."));
}

}  // namespace flyball
