#include "client/gateway/local_rig.h"

#include "client/api/operands.h"

namespace flyball {
namespace {

bool DrivesAnotherDevice(const local::Description& gateway, const RigFile& file) {
  const absl::StatusOr<RigFile> served = ParseRigFile(gateway.rig_file(), gateway.rig_name());
  return served.ok() && served->link && file.link &&
         served->link->address() != file.link->address();
}

}  // namespace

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
  const absl::StatusOr<RigFile> file = ReadRigFile(word);
  if (!serving) RETURN_IF_ERROR(file.status());
  ASSIGN_OR_RETURN(LocalRig rig,
                   FindLocalRigNamed(serving ? serving->description().rig_name() : file->rig.name));
  if (!serving && rig.gateway && DrivesAnotherDevice(rig.gateway->description(), *file))
    rig.DisownGateway();
  rig.is_file = true;
  return rig;
}

bool NamesServer(const Arguments& arguments) {
  return !UsesLocalServer({.server = arguments.Text("--server")});
}

}  // namespace flyball
