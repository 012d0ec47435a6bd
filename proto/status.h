#pragma once

#include "absl/status/status.h"

namespace grpc {
class Status;
}

namespace flyball {
namespace v1 {
class Error;
}

// The code and the message are kept.
absl::Status FromGrpc(const grpc::Status& status);
grpc::Status ToGrpc(const absl::Status& status);
absl::Status FromProto(const v1::Error& error);
v1::Error ToProto(const absl::Status& status);

}  // namespace flyball
