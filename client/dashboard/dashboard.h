// Serves the dashboard to this user's browser, on loopback.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "base/http/http_server.h"
#include "client/api/connection.h"

namespace flyball {

// The page's files are public. A call needs the secret in a header, which no other site can read
// or make the browser send, and which no other local user knows.
struct Dashboard {
  // Port 0 is any free one. `server` must outlive the dashboard.
  static absl::StatusOr<Dashboard> Start(const Connection& server, int port);

  std::string url;  // With the secret in its fragment.
  std::unique_ptr<HttpServer> http;
};

}  // namespace flyball
