#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "absl/status/statusor.h"
#include "flyball/v1/gateways.grpc.pb.h"
#include "gateway/gateway.h"
#include "gateway/service/courier.h"
#include "proto/channel.h"
#include "storage/spool.h"

namespace flyball {

// The gateway's two lines to its server, each of which redials for as long as it exists: one takes
// commands, and the other delivers the spool.
class Uplink {
 public:
  // Is asked before each attempt where the server is.
  using Locator = std::function<absl::StatusOr<Endpoint>()>;

  Uplink(Locator locate, Gateway& gateway, Spool& spool, Courier courier);
  ~Uplink();

  // OK while the server accepts the gateway, otherwise why not. Nothing before the first attempt
  // ends.
  std::optional<absl::Status> state() const;
  // Ends the line for commands. Delivery goes on.
  void StopTakingCommands() { commands_ = {}; }

 private:
  using CommandStream = grpc::ClientReaderWriter<v1::GatewayMessage, v1::Command>;

  absl::Status TakeCommands(const std::stop_token& stop);
  void SendMessages(CommandStream& stream, const std::stop_token& stop);
  void Post(v1::GatewayMessage message);
  void PostStatus();
  absl::Status Confirm(std::uint64_t command_id, const std::stop_token& stop);
  void TakeAnswer(v1::Command answer);
  absl::Status Deliver(const std::stop_token& stop);
  void SetState(const absl::Status& state);
  void Pause(int failures, const std::stop_token& stop);

  const Locator locate_;
  Gateway& gateway_;
  Spool& spool_;
  Courier courier_;
  v1::Hello hello_;

  mutable std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<v1::GatewayMessage> outbox_;  // The status is added to each as it leaves.
  v1::Command answer_;                     // To the latest question.
  std::optional<absl::Status> state_;
  std::jthread commands_;
  std::jthread delivery_;
};

}  // namespace flyball
