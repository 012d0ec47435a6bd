// What the stages of training return.
#pragma once

#include <string>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "control/rig/report.h"
#include "control/rig/status.h"

namespace flyball {

// An answer, and no error: these recordings and this task give no controller.
struct Refusal {
  std::string because;  // A clause that can follow "No acceptable controller, because ".
  Report report;        // What the stage had found by then.
};

// Why a stage has no value. The errors are a bad request and cancellation.
using Halt = std::variant<Refusal, absl::Status>;

// A stage's value, or its Halt, which ASSIGN_OR_RETURN passes on.
template <typename T>
struct Outcome : std::variant<T, Halt> {
  using std::variant<T, Halt>::variant;

  bool ok() const { return this->index() == 0; }
  const Halt& status() const { return std::get<Halt>(*this); }
  const Refusal* refusal() const { return std::get_if<Refusal>(std::get_if<Halt>(this)); }

  const T& operator*() const& { return std::get<T>(*this); }
  T operator*() && { return std::get<T>(std::move(*this)); }
  const T* operator->() const { return &**this; }
};

// For the checks of the data and for Identify, which refuse with FailedPrecondition.
template <typename T>
Outcome<T> Refusable(absl::StatusOr<T> result) {
  if (result.ok()) return *std::move(result);
  if (!absl::IsFailedPrecondition(result.status())) return result.status();
  return Refusal{std::string(result.status().message())};
}

inline void Append(const Report& from, Report& to) {
  const auto append = [](const auto& more, auto& list) {
    list.insert(list.end(), more.begin(), more.end());
  };
  append(from.figures, to.figures);
  append(from.notes, to.notes);
  append(from.warnings, to.warnings);
  append(from.plots, to.plots);
}

}  // namespace flyball
