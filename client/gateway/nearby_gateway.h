#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "proto/local/gateway_folder.h"

namespace flyball {

// A gateway that answers on its socket on this machine.
class NearbyGateway {
 public:
  static std::optional<NearbyGateway> In(const GatewayFolder& folder);
  // The one that was started with this file, whatever the file holds now.
  static std::optional<NearbyGateway> Serving(const std::string& rig_path);

  // As it was when found.
  const local::Description& description() const { return description_; }
  local::Gateway::Stub& stub() const { return *stub_; }

  absl::StatusOr<v1::Reply> Execute(const v1::Command& command) const;
  absl::Status Stop() const;

  // FailedPrecondition unless it was started with a rig file that held `text`.
  absl::Status CheckServes(const std::string& text) const;

 private:
  NearbyGateway() = default;

  std::unique_ptr<local::Gateway::Stub> stub_;
  local::Description description_;
};

}  // namespace flyball
