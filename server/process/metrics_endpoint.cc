#include "server/process/metrics_endpoint.h"

#include <httplib.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/access/tls.h"

namespace flyball {
namespace {

constexpr int kScrapeThreads = 4;

std::string Heading(const char* name, const char* type, const char* help) {
  return absl::StrCat("# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
}

std::string Single(const char* name, const char* type, const char* help, std::uint64_t value) {
  return absl::StrCat(Heading(name, type, help), name, " ", value, "\n");
}

std::string Expose(Backend& backend) {
  std::string text =
      Heading("flyball_call_seconds", "summary", "Calls that have ended, and their time.");
  for (const auto& [key, tally] : backend.gate.tallies()) {
    const std::string labels = absl::StrCat("{method=\"", key.first, "\",code=\"",
                                            absl::StatusCodeToString(key.second), "\"} ");
    absl::StrAppend(&text, "flyball_call_seconds_count", labels, tally.calls, "\n",
                    "flyball_call_seconds_sum", labels, std::to_string(tally.seconds), "\n");
  }
  std::error_code ignored;
  return absl::StrCat(
      text,
      Single("flyball_delivered_samples_total", "counter", "Samples acknowledged to gateways.",
             backend.delivered_samples),
      Single("flyball_gateways_connected", "gauge", "Gateways that are connected.",
             backend.fleet.connected()),
      Single("flyball_jobs_running", "gauge", "Training jobs that are running.",
             backend.jobs.running()),
      Single("flyball_database_bytes", "gauge", "The size of the database.",
             std::filesystem::file_size(backend.store.path(), ignored)),
      Single("flyball_disk_free_bytes", "gauge", "Free space where the database is.",
             std::filesystem::space(backend.home, ignored).available));
}

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsEndpoint>> MetricsEndpoint::Start(Backend& backend,
                                                                        const HostAndPort& address,
                                                                        bool tls) {
  std::shared_ptr<httplib::Server> server = std::make_shared<httplib::Server>();
  if (tls) {
    server = std::make_shared<httplib::SSLServer>((backend.home / kCertificateFile).c_str(),
                                                  (backend.home / kKeyFile).c_str());
  }
  server->new_task_queue = [] { return new httplib::ThreadPool(kScrapeThreads); };
  server->set_payload_max_length(0);
  // The default would share the port with another server.
  server->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
  });
  server->Get("/metrics", [&backend](const httplib::Request& request, httplib::Response& response) {
    if (backend.gate.Admit(request.get_header_value("Authorization"), v1::VIEWER).ok()) {
      response.set_content(Expose(backend), "text/plain; version=0.0.4");
    } else {
      response.status = 401;
      response.set_header("WWW-Authenticate", "Bearer");
    }
  });
  if (!server->bind_to_port(absl::StrReplaceAll(address.host, {{"[", ""}, {"]", ""}}),
                            address.port)) {
    return absl::UnavailableError(
        absl::StrCat("Cannot serve metrics on ", address.address(), ". Is the port in use?"));
  }
  std::unique_ptr<MetricsEndpoint> endpoint(new MetricsEndpoint);
  endpoint->server_ = server;
  endpoint->thread_ = std::jthread([server, &ended = endpoint->ended_] {
    server->listen_after_bind();
    ended = true;
  });
  return endpoint;
}

// A stop that comes before the thread has begun to listen would be missed.
MetricsEndpoint::~MetricsEndpoint() {
  while (!server_->is_running() && !ended_) std::this_thread::yield();
  server_->stop();
}

}  // namespace flyball
