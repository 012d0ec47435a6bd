#pragma once

#include <optional>
#include <string>
#include <utility>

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
  // A gateway that has the rig's name and is another rig's, such as a rehearsal's.
  std::optional<NearbyGateway> namesake;
  bool is_file = false;

  void DisownGateway() { namesake = std::exchange(gateway, std::nullopt); }
};

// A rig file's gateway was started with that file, or has its name and drives its device.
absl::StatusOr<LocalRig> FindLocalRig(const std::string& word);
absl::StatusOr<LocalRig> FindLocalRigNamed(const std::string& name);

// Whether --server or FLYBALL_SERVER is set.
bool NamesServer(const Arguments& arguments);

}  // namespace flyball
