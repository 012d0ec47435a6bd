#include "control/runtime/signature.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace flyball {
namespace {

std::string Describe(const auto& signals) {
  return absl::StrJoin(signals, ", ", [](std::string* text, const Signal& signal) {
    absl::StrAppend(text, signal.name, signal.unit.empty() ? "" : " (" + signal.unit + ")");
  });
}

bool Same(const auto& ours, const auto& theirs) {
  return std::ranges::equal(ours, theirs, [](const Signal& a, const Signal& b) {
    return a.name == b.name && a.unit == b.unit;
  });
}

bool ValidRange(const Signal& signal) { return std::isfinite(signal.span()) && signal.span() > 0; }

bool Amount(double value) { return std::isfinite(value) && value >= 0; }

bool ValidInput(const Input& input) {
  const auto inside = [&](double value) { return input.contains(value); };
  return ValidRange(input) && inside(input.safe.value_or(input.min)) &&
         input.max_rate.value_or(1) > 0 && input.levels.size() <= kMaxLevels &&
         std::ranges::all_of(input.levels, inside) && std::ranges::is_sorted(input.levels) &&
         Amount(input.min_hold_s) && std::isfinite(input.ideal) && Amount(input.ideal_weight);
}

bool ValidOutput(const Output& output) {
  return ValidRange(output) && Amount(output.wraps) && Amount(output.every_s);
}

bool Valid(const auto& signals, auto valid) {
  return !signals.empty() && signals.size() <= kMaxSignals && std::ranges::all_of(signals, valid);
}

}  // namespace

Signature SignatureOf(const Rig& rig) { return {rig.name, rig.period_s, rig.inputs, rig.outputs}; }

absl::Status CheckSignature(const Signature& signature) {
  if (std::isfinite(signature.period_s) && signature.period_s > 0 &&
      Valid(signature.inputs, ValidInput) && Valid(signature.outputs, ValidOutput)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("its period or its list of signals is not valid");
}

absl::Status CheckSameRig(const Signature& signature, const Rig& rig) {
  if (!Same(signature.inputs, rig.inputs) || !Same(signature.outputs, rig.outputs)) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "This was learned for another rig: %s, with inputs %s and outputs %s. %s has inputs %s and "
        "outputs %s. Record a run on %s and train on it.",
        signature.rig_name, Describe(signature.inputs), Describe(signature.outputs), rig.name,
        Describe(rig.inputs), Describe(rig.outputs), rig.name));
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
