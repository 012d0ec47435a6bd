#pragma once

#include <grpcpp/grpcpp.h>

#include <functional>
#include <memory>
#include <stop_token>
#include <type_traits>

#include "absl/status/statusor.h"
#include "client/cli/command.h"
#include "control/rig/status.h"
#include "flyball/v1/common.pb.h"
#include "proto/channel.h"

namespace flyball {

// A command's line to its server:
//
//   ASSIGN_OR_RETURN(const Connection server, Connection::Open(arguments));
//   ASSIGN_OR_RETURN(const v1::Run run, server.Call(&v1::Runs::Stub::Get, ById("run-1")));
class Connection {
 public:
  template <typename Stub, typename Request, typename Response>
  using Unary = grpc::Status (Stub::*)(grpc::ClientContext*, const Request&, Response*);
  template <typename Stub, typename Request, typename Response>
  using Streaming = std::unique_ptr<grpc::ClientReader<Response>> (Stub::*)(grpc::ClientContext*,
                                                                            const Request&);
  template <typename Response>
  using Receiver = std::type_identity_t<std::function<absl::Status(const Response&)>>;

  // How long a watch waits for a server that has gone.
  static constexpr double kPatienceS = 30;

  // Starts the private local server, unless the arguments or the environment name another.
  static absl::StatusOr<Connection> Open(const Arguments& arguments);

  const ChannelOptions& options() const { return options_; }
  const std::string& address() const { return endpoint_.address; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  template <typename Stub, typename Request, typename Response>
  absl::StatusOr<Response> Call(Unary<Stub, Request, Response> method,
                                const std::type_identity_t<Request>& request) const {
    grpc::ClientContext context;
    Stub stub(channel_);
    Response response;
    RETURN_IF_ERROR(Explain((stub.*method)(&context, request, &response)));
    return response;
  }

  // Ends with the stream, with the receiver's first error, or as Cancelled on `stop`.
  template <typename Stub, typename Request, typename Response>
  absl::Status Stream(Streaming<Stub, Request, Response> method,
                      const std::type_identity_t<Request>& request,
                      const Receiver<Response>& receive, const std::stop_token& stop = {}) const {
    grpc::ClientContext context;
    const std::stop_callback cancel(stop, [&] { context.TryCancel(); });
    Stub stub(channel_);
    const auto reader = (stub.*method)(&context, request);
    absl::Status received;
    for (Response response; received.ok() && reader->Read(&response);) received = receive(response);
    if (!received.ok()) context.TryCancel();
    received.Update(Explain(reader->Finish()));
    return received;
  }

  // Repeats `attempt`, which watches something, while the server is away: for as long as
  // `worth_waiting` says, given the seconds since the server was lost.
  absl::Status Persist(const std::function<absl::Status()>& attempt,
                       const std::function<bool(double)>& worth_waiting) const;

  // Starts the private local server again, if that is the one and it has died.
  void Revive() const;

  // A call's result, in words that tell which server failed.
  absl::Status Explain(const grpc::Status& status) const;

 private:
  Connection() = default;

  ChannelOptions options_;
  Endpoint endpoint_;
  std::shared_ptr<grpc::Channel> channel_;
};

v1::GetRequest ById(const std::string& id);

}  // namespace flyball
