#pragma once

#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "base/http/http_server.h"
#include "proto/channel.h"
#include "server/access/tls.h"
#include "server/services/backend.h"

namespace flyball {

// Serves /metrics in Prometheus's text format, to any viewer's token. Off loopback it needs `tls`.
absl::StatusOr<std::unique_ptr<HttpServer>> ServeMetrics(Backend& backend,
                                                         const HostAndPort& address,
                                                         const std::optional<TlsSetup>& tls);

}  // namespace flyball
