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
#include "storage/spool.h"

namespace flyball {

// The gateway's two lines to its server, each of which redials for as long as it exists: one takes
// commands, and the other delivers the spool. An entry leaves the spool only once the server has
// stored it, and the server ignores a repeat, so each is stored exactly once.
class Uplink {
 public:
  // Gives a new channel for each attempt.
  using Dialler = std::function<absl::StatusOr<std::shared_ptr<grpc::Channel>>()>;

  Uplink(Dialler dial, Gateway& gateway, Spool& spool);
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

  const Dialler dial_;
  Gateway& gateway_;
  Spool& spool_;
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
