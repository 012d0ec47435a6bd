#include "proto/reference.h"

namespace flyball {

absl::StatusOr<Reference> MakeReference(const v1::Reference& reference) {
  if (reference.has_setpoint()) return Reference::Constant(reference.setpoint());
  if (reference.has_expression()) return Reference::Formula(reference.expression());
  const v1::Reference::Points& points =
      reference.has_steps() ? reference.steps() : reference.ramps();
  return Reference::Points(
      {points.time_s().begin(), points.time_s().end()},
      {points.value().begin(), points.value().end()},
      reference.has_steps() ? Reference::Between::kHold : Reference::Between::kRamp);
}

}  // namespace flyball
