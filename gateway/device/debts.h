// Safe values that are owed. A debt is recorded before a run begins, and lasts until its device has
// confirmed the safe values, whatever the rig is called by then and whoever writes them.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "control/rig/rig_file.h"
#include "proto/local/gateway_folder.h"

namespace flyball {

struct Debt {
  std::filesystem::path record;
  std::optional<RigFile> file;  // That of the run. Nothing if the record is damaged.

  void Clear() const;
};

// Needs the folder's lock, like the next.
absl::Status RecordDebt(const GatewayFolder& folder, const RigFile& file);
// A debt that the folder's memory holds names no device, and is taken to be this file's.
absl::Status RecordRememberedDebt(const GatewayFolder& folder, const RigFile& file);

// Those of this home that involve any of the file's actuators, or its serial port.
std::vector<Debt> DebtsOf(const RigFile& file);

// For whoever has the file's actuators and has just made them safe. Clears the debts that involve
// no others, and returns the rest.
std::vector<Debt> ClearDebtsOf(const RigFile& file);
// Pays one of that rest, by writing the actuators that `file` lacks.
absl::Status PayRemainder(const Debt& debt, const RigFile& file);

// What `flyball stop` does for a gateway that has died. Given a rig file, it pays that device's
// debts, and given a name, those of the rig's runs. Actuators that a gateway has are left alone.
// Returns the addresses of the devices that were made safe, or an error if any debt remains.
absl::StatusOr<std::set<std::string>> PayDebts(const RigFile& file);
absl::StatusOr<std::set<std::string>> PayDebts(const std::string& rig_name);

}  // namespace flyball
