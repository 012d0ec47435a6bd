#include "control/runtime/signature.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace flyball {
namespace {

std::string Describe(const std::vector<Signal>& signals) {
  return absl::StrJoin(signals, ", ", [](std::string* text, const Signal& signal) {
    absl::StrAppend(text, signal.name, signal.unit.empty() ? "" : " (" + signal.unit + ")");
  });
}

bool Same(const std::vector<Signal>& ours, const std::vector<Signal>& theirs) {
  return std::ranges::equal(ours, theirs, [](const Signal& a, const Signal& b) {
    return a.name == b.name && a.unit == b.unit;
  });
}

bool Valid(const std::vector<Signal>& signals) {
  return !signals.empty() && signals.size() <= kMaxSignals &&
         std::ranges::all_of(signals, [](const Signal& signal) {
           return std::isfinite(signal.span()) && signal.span() > 0;
         });
}

}  // namespace

Signature SignatureOf(const Rig& rig) {
  return {rig.name,
          rig.period_s,
          {rig.inputs.begin(), rig.inputs.end()},
          {rig.outputs.begin(), rig.outputs.end()}};
}

absl::Status CheckSignature(const Signature& signature) {
  if (std::isfinite(signature.period_s) && signature.period_s > 0 && Valid(signature.inputs) &&
      Valid(signature.outputs)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("its period or its list of signals is not valid");
}

absl::Status CheckSameRig(const Signature& signature, const Rig& rig) {
  const Signature actual = SignatureOf(rig);
  if (!Same(signature.inputs, actual.inputs) || !Same(signature.outputs, actual.outputs)) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "This was learned for another rig: %s, with inputs %s and outputs %s. %s has inputs %s and "
        "outputs %s. Record a run on %s and train on it.",
        signature.rig_name, Describe(signature.inputs), Describe(signature.outputs), rig.name,
        Describe(actual.inputs), Describe(actual.outputs), rig.name));
  }
  if (std::abs(signature.period_s - rig.period_s) > 1e-9 * rig.period_s) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "This was learned at a period of %g s, but %s runs at %g s. Record a run on this rig and "
        "train on it, or change `period_s` in the rig file.",
        signature.period_s, rig.name, rig.period_s));
  }
  return absl::OkStatus();
}

}  // namespace flyball
