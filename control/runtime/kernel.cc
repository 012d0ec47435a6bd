#include "control/runtime/kernel.h"

#include <algorithm>
#include <initializer_list>

#include "absl/strings/str_cat.h"
#include "control/rig/status.h"

namespace flyball {

// Each is defined in kernels/.
extern const Kernel kActorKernel;
extern const Kernel kEsnKernel;
extern const Kernel kEsnObservedKernel;
extern const Kernel kEsnServoKernel;
extern const Kernel kLookAheadKernel;
extern const Kernel kNeuralH2Kernel;
extern const Kernel kNeuralH2PaperKernel;
extern const Kernel kPidKernel;

namespace {

const std::initializer_list<const Kernel*> kKernels = {
    &kActorKernel,     &kEsnKernel,      &kEsnObservedKernel,   &kEsnServoKernel,
    &kLookAheadKernel, &kNeuralH2Kernel, &kNeuralH2PaperKernel, &kPidKernel,
};

bool CanTake(const std::optional<double>& safe, const Signal& input) {
  return !safe || (*safe >= input.min && *safe <= input.max);
}

absl::StatusOr<int> CheckParts(const Policy& policy) {
  const Kernel* kernel = FindKernel(policy.kernel);
  if (kernel == nullptr) return absl::InvalidArgumentError("its kind of controller is unknown");
  RETURN_IF_ERROR(CheckSignature(policy.signature));
  const int outputs = policy.signature.outputs.size();
  bool valid = policy.preview >= 0 && policy.preview <= kMaxPreview && !policy.tracks.empty() &&
               policy.tracks.size() <= outputs;
  for (const Track& track : policy.tracks) {
    valid = valid && track.output >= 0 && track.output < outputs && track.min < track.max;
  }
  if (!valid) return absl::InvalidArgumentError("its task is not valid");
  if (!std::ranges::equal(policy.safe, policy.signature.inputs, CanTake)) {
    return absl::InvalidArgumentError("its safe values are outside its inputs' limits");
  }
  if (policy.twin) RETURN_IF_ERROR(CheckTwinTables(policy.signature, policy.twin->tables));
  return kernel->state_size(policy);
}

}  // namespace

const Kernel* FindKernel(std::string_view name) {
  for (const Kernel* kernel : kKernels) {
    if (kernel->name == name) return kernel;
  }
  return nullptr;
}

absl::StatusOr<int> CheckPolicy(const Policy& policy) {
  absl::StatusOr<int> size = CheckParts(policy);
  if (size.ok()) return size;
  return absl::InvalidArgumentError(absl::StrCat("The policy is damaged: ", size.status().message(),
                                                 ". Fetch or train it again."));
}

}  // namespace flyball
