#pragma once

#include <string>

#include "control/learning/outcome.h"

namespace flyball {

// Why a stage refused, or nothing if it has a value or an error.
template <typename T>
std::string RefusalOf(const Outcome<T>& outcome) {
  return outcome.refusal() ? outcome.refusal()->because : "";
}

}  // namespace flyball
