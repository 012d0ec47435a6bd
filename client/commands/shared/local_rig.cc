#include "client/commands/shared/local_rig.h"

#include "client/api/operands.h"

namespace flyball {

absl::StatusOr<LocalRig> FindLocalRig(const std::string& word) {
  // By its path first, so that a run can be stopped while its rig file is being edited.
  std::optional<NearbyGateway> gateway =
      NamesFile(word) ? NearbyGateway::Serving(word) : std::nullopt;
  ASSIGN_OR_RETURN(
      const std::string name,
      gateway ? absl::StatusOr<std::string>(gateway->description().rig_name()) : RigName(word));
  ASSIGN_OR_RETURN(GatewayFolder folder, GatewayFolder::For(name));
  if (!gateway) gateway = NearbyGateway::In(folder);
  if (const std::optional<GatewayFolder> service = GatewayFolder::OfService(name);
      service && !gateway) {
    if ((gateway = NearbyGateway::In(*service))) folder = *service;
  }
  return LocalRig{name, folder, std::move(gateway), NamesFile(word)};
}

bool NamesServer(const Arguments& arguments) {
  return !UsesLocalServer({.server = arguments.Text("--server")});
}

}  // namespace flyball
