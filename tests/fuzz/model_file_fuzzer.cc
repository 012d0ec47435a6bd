// Any bytes are either refused or a policy that can be run. Seeds: policy and twin files.
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "control/runtime/policy_controller.h"
#include "proto/model_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  flyball::DecodeTwin(bytes, "fuzz").IgnoreError();

  // With the right hash, so that mutations reach the checks behind it.
  const std::string body = bytes.substr(bytes.find('\n') + 1);
  const std::string rest = absl::StrCat(" 1 ", flyball::Sha256().Add(body).Finish(), "\n", body);
  flyball::DecodeTwin("flyball-twin" + rest, "fuzz").IgnoreError();
  const auto policy = flyball::DecodePolicy("flyball-policy" + rest, "fuzz");
  if (!policy.ok()) return 0;
  const auto controller = flyball::PolicyController::Create(*policy).value();
  const std::vector<double> measured(policy->signature.outputs.size(), 1);
  const std::vector<double> applied(policy->signature.inputs.size(), 1);
  const std::vector<double> reference(policy->reference_size(), 1);
  std::vector<double> command(applied.size());
  for (int step = 0; step < 3; ++step) controller->Step({measured, applied, reference}, command);
  return 0;
}
