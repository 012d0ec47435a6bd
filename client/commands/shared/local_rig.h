// For the commands that reach a gateway on this machine with no server: probe, stop and reset.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "client/gateway/nearby_gateway.h"
#include "proto/local/gateway_folder.h"

namespace flyball {

// What this machine knows of a RIG, which may be no more than its name.
struct LocalRig {
  std::string name;
  GatewayFolder folder;
  std::optional<NearbyGateway> gateway;
  bool is_file = false;
};

absl::StatusOr<LocalRig> FindLocalRig(const std::string& word);
absl::StatusOr<LocalRig> FindLocalRigNamed(const std::string& name);

// Whether --server or FLYBALL_SERVER is set.
bool NamesServer(const Arguments& arguments);

}  // namespace flyball
