#include "server/services/routes.h"

#include <grpcpp/support/method_handler.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/status.h"

namespace flyball {
namespace {

absl::Status ClientLeft() { return absl::CancelledError("The client has left."); }

}  // namespace

absl::StatusOr<bool> Rpc::Read(google::protobuf::Message& message) {
  grpc::ByteBuffer bytes;
  if (!stream.Read(&bytes)) return false;
  if (bytes.Length() > max_bytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("This request may have at most ", max_bytes >> 20, " MiB."));
  }
  if (grpc::SerializationTraits<google::protobuf::Message>::Deserialize(&bytes, &message).ok()) {
    return true;
  }
  return absl::InvalidArgumentError(
      absl::StrCat("The request is not a valid ", message.GetTypeName(), ". Text must be UTF-8."));
}

absl::Status Rpc::Expect(google::protobuf::Message& message) {
  ASSIGN_OR_RETURN(const bool came, Read(message));
  return came ? absl::OkStatus() : absl::InvalidArgumentError("The call has no request.");
}

absl::Status Rpc::Write(const google::protobuf::Message& message) {
  return stream.Write(message) ? absl::OkStatus() : ClientLeft();
}

void Rpc::Answer(const google::protobuf::Message& message) { stream.WriteLast(message, {}); }

absl::Status Rpc::CheckClient() const {
  return context.IsCancelled() ? ClientLeft() : absl::OkStatus();
}

// This registers a method as gRPC's generated services do.
void Routes::Add(const std::string& method, v1::Role role,
                 std::function<absl::Status(Rpc&)> handler, std::size_t max_bytes) {
  using Handler =
      grpc::internal::BidiStreamingHandler<Backend, grpc::ByteBuffer, google::protobuf::Message>;
  const auto serve = [=, handler = std::move(handler)](
                         Backend* backend, grpc::ServerContext* context, Rpc::Stream* stream) {
    return ToGrpc(backend->gate.Serve(*context, method, role, [&](const Caller& caller) {
      Rpc rpc{*backend, caller, *context, *stream, max_bytes};
      return handler(rpc);
    }));
  };
  const std::string service = method.substr(0, method.find('.'));
  paths_.push_back(absl::StrCat("/flyball.v1.", service, "/", method.substr(service.size() + 1)));
  services_[service].AddMethod(new grpc::internal::RpcServiceMethod(
      paths_.back().c_str(), grpc::internal::RpcMethod::BIDI_STREAMING,
      new Handler(serve, &backend_)));
}

void Routes::Register(grpc::ServerBuilder& builder) {
  for (auto& [name, service] : services_) builder.RegisterService(&service);
}

}  // namespace flyball
