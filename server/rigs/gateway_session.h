#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>

#include "absl/status/statusor.h"
#include "control/rig/rig_file.h"
#include "flyball/v1/gateways.pb.h"

namespace flyball {

// One gateway's command stream, from the server's side.
class GatewaySession {
 public:
  // A serial board may have to be woken first.
  static constexpr std::chrono::seconds kDeviceTimeout{60};

  struct Stream {
    std::function<bool(const v1::Command&)> write;
    std::function<void()> cancel;
  };

  GatewaySession(RigFile rig_file, std::string instance, v1::GatewayStatus status, Stream stream)
      : rig_file_(std::move(rig_file)),
        instance_(std::move(instance)),
        stream_(std::move(stream)),
        status_(std::move(status)) {}

  // For the stream's thread. After Close, the stream is never used again.
  void Welcome();
  void Receive(const v1::GatewayMessage& message);
  void Close();

  // An error here means that no reply came, so the command may or may not have been carried out.
  absl::StatusOr<v1::Reply> Ask(v1::Command command, std::chrono::seconds timeout = kDeviceTimeout);
  // As Ask, with the gateway's refusal as an error too.
  absl::StatusOr<v1::Reply> Order(v1::Command command,
                                  std::chrono::seconds timeout = kDeviceTimeout);
  void Cancel();

  const RigFile& rig_file() const { return rig_file_; }
  const std::string& instance() const { return instance_; }
  v1::GatewayStatus status() const;
  // How many stops have been asked for.
  std::uint64_t stops() const { return stops_; }
  // Held while a run is started or changed, so that the store sees these in the gateway's order.
  // A stop does not wait for it.
  std::mutex& operations() { return operations_; }

 private:
  using Clock = std::chrono::steady_clock;

  bool Send(const v1::Command* command, Clock::time_point deadline);

  const RigFile rig_file_;
  const std::string instance_;
  const Stream stream_;
  std::mutex operations_;
  std::atomic<std::uint64_t> stops_ = 0;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  v1::GatewayStatus status_;
  std::map<std::uint64_t, std::optional<v1::Reply>> awaited_;
  std::uint64_t last_id_ = 0;
  bool writing_ = false;
  bool welcomed_ = false;
  bool closed_ = false;
};

}  // namespace flyball
