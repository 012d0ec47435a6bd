#include "client/api/connection.h"

#include <chrono>
#include <thread>

#include "absl/strings/str_format.h"
#include "base/local_server.h"
#include "client/cli/terminal.h"
#include "proto/certificate.h"
#include "proto/status.h"

namespace flyball {

absl::StatusOr<Connection> Connection::Open(const Arguments& arguments) {
  Connection connection;
  connection.options_ = {.server = arguments.Text("--server"),
                         .token_file = arguments.Text("--token-file"),
                         .ca_file = arguments.Text("--ca")};
  if (UsesLocalServer(connection.options_)) RETURN_IF_ERROR(EnsureLocalServer().status());
  ASSIGN_OR_RETURN(connection.endpoint_, ResolveEndpoint(connection.options_));
  connection.channel_ = OpenChannel(connection.endpoint_);
  return connection;
}

absl::Status Connection::Persist(const std::function<absl::Status()>& attempt,
                                 const std::function<bool(double)>& worth_waiting) const {
  using Clock = std::chrono::steady_clock;
  using namespace std::chrono_literals;
  std::optional<Clock::time_point> lost;
  while (true) {
    const bool was_connected = channel_->GetState(false) == GRPC_CHANNEL_READY;
    absl::Status status = attempt();
    if (!absl::IsUnavailable(status)) return status;
    if (!lost) Warn("The server has gone. Waiting for it to come back.");
    if (!lost || was_connected) lost = Clock::now();
    if (!worth_waiting(std::chrono::duration<double>(Clock::now() - *lost).count())) return status;
    std::this_thread::sleep_for(100ms);
    Revive();
    channel_->WaitForConnected(std::chrono::system_clock::now() + 200ms);
  }
}

void Connection::Revive() const {
  if (UsesLocalServer(options_)) EnsureLocalServer().status().IgnoreError();
}

absl::Status Connection::Explain(const grpc::Status& status) const {
  // The server itself says Unavailable too, about a gateway.
  if (status.error_code() != grpc::UNAVAILABLE || channel_->GetState(false) == GRPC_CHANNEL_READY) {
    return FromGrpc(status);
  }
  if (const std::string problem = CertificateProblem(endpoint_, status.error_message());
      !problem.empty()) {
    return absl::UnavailableError(
        absl::StrCat("Cannot use the server at ", address(), ". ", problem));
  }
  return absl::UnavailableError(absl::StrFormat(
      "Cannot reach the server at %s (%s). %s", address(), status.error_message(),
      UsesLocalServer(options_) ? "Its log is server.log in FLYBALL_HOME."
                                : "Check that flyball-server runs there, and --server and --ca."));
}

v1::GetRequest ById(const std::string& id) {
  v1::GetRequest request;
  request.set_id(id);
  return request;
}

}  // namespace flyball
