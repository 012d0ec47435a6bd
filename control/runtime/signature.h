#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "control/rig/rig.h"

namespace flyball {

// The rig that a policy or a twin was made for, with its signals as its rig file gave them then.
struct Signature {
  std::string rig_name;
  double period_s = 0;
  std::vector<Input> inputs;
  std::vector<Output> outputs;
};

Signature SignatureOf(const Rig& rig);

// InvalidArgument, as a clause, unless the period and the signals could come from a rig file.
absl::Status CheckSignature(const Signature& signature);

// FailedPrecondition unless the signals' names, order and units and the period are the rig's.
absl::Status CheckSameRig(const Signature& signature, const Rig& rig);

}  // namespace flyball
