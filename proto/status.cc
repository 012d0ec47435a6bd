#include "proto/status.h"

#include <grpcpp/support/status.h>

#include "flyball/v1/common.pb.h"
#include "proto/convert.h"

namespace flyball {
namespace {

// A status travels in a header, where it is escaped to up to three times its size, and peers drop
// headers above 8 KiB.
constexpr std::size_t kMaxStatusBytes = 2000;

}  // namespace

absl::Status FromGrpc(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()),
          ValidUtf8(std::string(status.message().substr(0, kMaxStatusBytes)))};
}

absl::Status FromProto(const v1::Error& error) {
  return {static_cast<absl::StatusCode>(error.code()), error.message()};
}

v1::Error ToProto(const absl::Status& status) {
  v1::Error error;
  error.set_code(status.raw_code());
  error.set_message(ValidUtf8(std::string(status.message())));
  return error;
}

}  // namespace flyball
