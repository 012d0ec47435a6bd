// Early returns for absl::Status.
//
// The codes decide a command's exit status: InvalidArgument, NotFound, AlreadyExists and OutOfRange
// mean bad input (2); FailedPrecondition, PermissionDenied, Unauthenticated and Aborted mean
// refused or tripped (3); the rest give 1.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define RETURN_IF_ERROR(expression)                             \
  do {                                                          \
    if (absl::Status failure_ = (expression); !failure_.ok()) { \
      return failure_;                                          \
    }                                                           \
  } while (false)

#define FLYBALL_JOIN_TOKENS(a, b) a##b
#define FLYBALL_JOIN(a, b) FLYBALL_JOIN_TOKENS(a, b)
#define FLYBALL_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                \
  if (!result.ok()) return result.status();                  \
  target = *std::move(result)

#define ASSIGN_OR_RETURN(target, expression) \
  FLYBALL_ASSIGN_OR_RETURN(FLYBALL_JOIN(result_, __LINE__), target, expression)
