#include "control/runtime/twin.h"

#include "control/rig/status.h"
#include "control/runtime/table_checker.h"

namespace flyball {

absl::Status CheckTwinTables(const Signature& signature, std::span<const Table> tables) {
  RETURN_IF_ERROR(CheckSignature(signature));
  return TableChecker(tables, signature).Run(&TableChecker::Twin, FB_TWIN_TABLES);
}

}  // namespace flyball
