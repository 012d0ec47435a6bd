#include "client/gateway/owed_safe_values.h"

#include "absl/strings/str_split.h"
#include "client/gateway/gateway_child.h"
#include "control/rig/status.h"
#include "proto/local/gateway_folder.h"

namespace flyball {
namespace {

bool Owes(const GatewayFolder& folder) {
  return !folder.Debts().empty() || folder.Recall().value_or(local::Memory()).unsafe();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> WriteOwedSafeValues(const std::string& rig_name,
                                                             const std::string& rig_path) {
  // A machine that only runs commands may have no flyball-gateway.
  if (std::ranges::none_of(GatewayFolder::AllOnMachine(), Owes)) return std::vector<std::string>();
  ASSIGN_OR_RETURN(const std::unique_ptr<GatewayChild> child,
                   GatewayChild::Start({"--make-safe", rig_path.empty() ? "--name=" + rig_name
                                                                        : "--rig=" + rig_path}));
  ASSIGN_OR_RETURN(const std::string lines, child->Read());
  return std::vector<std::string>(absl::StrSplit(lines, '\n', absl::SkipEmpty()));
}

bool OwesSafeValues(const std::string& rig_name) {
  return std::ranges::any_of(GatewayFolder::AllOnMachine(), [&](const GatewayFolder& folder) {
    return folder.belongs_to(rig_name) && Owes(folder);
  });
}

}  // namespace flyball
