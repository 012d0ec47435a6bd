#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "absl/status/statusor.h"
#include "proto/channel.h"
#include "server/services/backend.h"

namespace httplib {
class Server;
}

namespace flyball {

// Serves /metrics in Prometheus's text format, to any viewer's token.
class MetricsEndpoint {
 public:
  static absl::StatusOr<std::unique_ptr<MetricsEndpoint>> Start(Backend& backend,
                                                                const HostAndPort& address,
                                                                bool tls);
  ~MetricsEndpoint();

 private:
  MetricsEndpoint() = default;

  std::shared_ptr<httplib::Server> server_;
  std::atomic<bool> ended_ = false;
  std::jthread thread_;
};

}  // namespace flyball
