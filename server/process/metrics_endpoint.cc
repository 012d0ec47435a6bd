#include "server/process/metrics_endpoint.h"

#include "absl/strings/str_cat.h"

namespace flyball {
namespace {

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

absl::StatusOr<std::unique_ptr<HttpServer>> ServeMetrics(Backend& backend,
                                                         const HostAndPort& address,
                                                         const std::optional<TlsSetup>& tls) {
  HttpServer::Options options = {.host = address.bare_host(), .port = address.port};
  if (tls && !address.loopback()) {
    options.certificate = tls->certificate;
    options.key = tls->key;
  }
  options.screen = [&backend](const HttpRequest& request) -> std::optional<HttpResponse> {
    if (request.path != "/metrics" || (request.method != "GET" && request.method != "HEAD"))
      return HttpResponse{404};
    if (backend.gate.Admit(request.header("authorization"), v1::VIEWER).ok()) return std::nullopt;
    return HttpResponse{.status = 401, .headers = {{"WWW-Authenticate", "Bearer"}}};
  };
  options.answer = [&backend](const HttpRequest&) {
    return HttpResponse{.body = Expose(backend), .type = "text/plain; version=0.0.4"};
  };
  absl::StatusOr<std::unique_ptr<HttpServer>> server = HttpServer::Start(std::move(options));
  if (server.ok()) return server;
  return absl::UnavailableError(
      absl::StrCat("Cannot serve metrics on ", address.address(), ". Is the port in use?"));
}

}  // namespace flyball
