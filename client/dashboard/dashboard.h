// Serves the dashboard to this user's browser, on loopback.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "client/api/connection.h"
#include "proto/http/http_server.h"

namespace flyball {

// The page's files are public. A call needs the secret in a header, which no other site can read
// or make the browser send, and which no other local user knows.
class Dashboard {
 public:
  // Port 0 is any free one. `server` must outlive the dashboard.
  static absl::StatusOr<std::unique_ptr<Dashboard>> Start(const Connection& server, int port);

  // With the secret in its fragment.
  std::string url() const;

 private:
  Dashboard() = default;

  std::string secret_;
  std::unique_ptr<HttpServer> http_;
};

}  // namespace flyball
