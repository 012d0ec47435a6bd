// Leads calls through the gate to their handlers. gRPC receives and parses a unary request before
// any handler sees its token, so every method is served as a stream, which is the same on the wire.
#pragma once

#include <grpcpp/grpcpp.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/support/sync_stream.h>

#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "control/rig/status.h"
#include "proto/model_file.h"
#include "server/services/backend.h"

namespace flyball {

// The sizes of a request. A message can take many times its size once it is parsed.
inline constexpr std::size_t kMaxRequestBytes = 2 << 20;
inline constexpr std::size_t kMaxBulkRequestBytes = kMaxModelFileBytes + kMaxRequestBytes;

// A call that has passed the gate.
struct Rpc {
  using Stream = grpc::ServerReaderWriter<google::protobuf::Message, grpc::ByteBuffer>;

  // False if the client has finished or left.
  absl::StatusOr<bool> Read(google::protobuf::Message& message);
  // For a message that must come.
  absl::Status Expect(google::protobuf::Message& message);
  absl::Status Write(const google::protobuf::Message& message);
  // Goes out together with the status.
  void Answer(const google::protobuf::Message& message);
  // An error once the client has left.
  absl::Status CheckClient() const;

  Backend& backend;
  const Caller& caller;
  grpc::ServerContext& context;
  Stream& stream;
  std::size_t max_bytes;
};

class Routes {
 public:
  explicit Routes(Backend& backend) : backend_(backend) {}

  // `method` is such as "Runs.Start". This handler reads and writes for itself.
  void Add(const std::string& method, v1::Role role, std::function<absl::Status(Rpc&)> handler,
           std::size_t max_bytes = kMaxRequestBytes);

  // One request, and a stream of responses.
  template <typename Request>
  void Add(const std::string& method, v1::Role role,
           absl::Status (*handler)(Rpc&, const Request&)) {
    Add(method, role, [handler](Rpc& rpc) {
      Request request;
      RETURN_IF_ERROR(rpc.Expect(request));
      return handler(rpc, request);
    });
  }

  // One request, and one response.
  template <typename Request, typename Response>
  void Add(const std::string& method, v1::Role role,
           absl::Status (*handler)(Rpc&, const Request&, Response&),
           std::size_t max_bytes = kMaxRequestBytes) {
    const auto serve = [handler](Rpc& rpc) {
      Request request;
      Response response;
      RETURN_IF_ERROR(rpc.Expect(request));
      RETURN_IF_ERROR(handler(rpc, request, response));
      rpc.Answer(response);
      return absl::OkStatus();
    };
    Add(method, role, serve, max_bytes);
  }

  // This must outlive the server.
  void Register(grpc::ServerBuilder& builder);

 private:
  struct RoutedService : grpc::Service {
    using grpc::Service::AddMethod;
  };

  Backend& backend_;
  std::deque<std::string> paths_;  // gRPC only points to them.
  std::map<std::string, RoutedService> services_;
};

}  // namespace flyball
