#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "control/runtime/policy.h"

namespace flyball {

// A kernel named NAME is the C99 header kernels/NAME.h, which defines
//
//   static inline void fb_NAME_step(const fb_table* tables, fb_real* state,
//                                   const fb_sample* sample, fb_real* command);
//
// and its description for C++, in kernels/NAME.cc. Commands stay inside the inputs' limits.
struct Kernel {
  std::string_view name;
  // Checks all that `step` relies on, since policy files come from anywhere, and returns the
  // length of the state array. The error is a clause, such as "its table K is not 2 by 3".
  absl::StatusOr<int> (*state_size)(const Policy& policy);
  void (*step)(const fb_table* tables, fb_real* state, const fb_sample* sample, fb_real* command);
  // Only for kernels that learn as they run: writes what they have learned into `tables`.
  void (*keep_adapted)(std::span<const double> state, std::vector<Table>& tables) = nullptr;
};

// Null if there is none of that name.
const Kernel* FindKernel(std::string_view name);

// Checks the whole policy, and returns the length of its kernel's state array.
absl::StatusOr<int> CheckPolicy(const Policy& policy);

}  // namespace flyball
