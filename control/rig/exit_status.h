#pragma once

#include <string>

#include "absl/status/status.h"

namespace flyball {

// What every program exits with: 0 done, 2 bad usage or input, 3 refused or tripped, 1 the rest.
inline int ExitStatus(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return 0;
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kOutOfRange:
      return 2;
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kPermissionDenied:
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kAborted:
      return 3;
    default:
      return 1;
  }
}

// A failure with which this program exits as another did.
inline absl::Status ErrorOfExit(int exit_status, const std::string& message) {
  if (exit_status == 2) return absl::InvalidArgumentError(message);
  return exit_status == 3 ? absl::FailedPreconditionError(message)
                          : absl::UnavailableError(message);
}

}  // namespace flyball
