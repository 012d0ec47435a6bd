// Serves the dashboard to this user's browser, on loopback.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "client/api/connection.h"

namespace httplib {
class Server;
}

namespace flyball {

// The page's files are public. A call needs the secret in a header, which no other site can read
// or make the browser send, and which no other local user knows.
class Dashboard {
 public:
  // Port 0 is any free one. `server` must outlive the dashboard.
  static absl::StatusOr<std::unique_ptr<Dashboard>> Start(const Connection& server, int port);
  ~Dashboard();

  // With the secret in its fragment.
  std::string url() const;

 private:
  explicit Dashboard(const Connection& server);
  void Route();

  const Connection& server_;
  const std::string secret_;
  const std::unique_ptr<httplib::Server> http_;
  int port_ = 0;
  std::jthread thread_;
};

}  // namespace flyball
