#include "client/commands/shared/local_rig.h"

#include "client/api/operands.h"

namespace flyball {

absl::StatusOr<LocalRig> FindLocalRigNamed(const std::string& name) {
  ASSIGN_OR_RETURN(const GatewayFolder folder, GatewayFolder::For(name));
  LocalRig rig = {name, folder, NearbyGateway::In(folder)};
  const std::optional<GatewayFolder> service = GatewayFolder::OfService(name);
  if (!rig.gateway && service && (rig.gateway = NearbyGateway::In(*service))) rig.folder = *service;
  return rig;
}

absl::StatusOr<LocalRig> FindLocalRig(const std::string& word) {
  if (!NamesFile(word)) return FindLocalRigNamed(word);
  // By its path first, so that a run can be stopped while its rig file is being edited.
  const std::optional<NearbyGateway> serving = NearbyGateway::Serving(word);
  ASSIGN_OR_RETURN(
      const std::string name,
      serving ? absl::StatusOr<std::string>(serving->description().rig_name()) : RigName(word));
  ASSIGN_OR_RETURN(LocalRig rig, FindLocalRigNamed(name));
  rig.is_file = true;
  return rig;
}

bool NamesServer(const Arguments& arguments) {
  return !UsesLocalServer({.server = arguments.Text("--server")});
}

}  // namespace flyball
