#include "client/dashboard/dashboard.h"

#include <httplib.h>
#include <openssl/crypto.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/dashboard/bridge.h"
#include "client/report/report.h"
#include "proto/sha256.h"

namespace flyball {

using Files = std::map<std::string_view, std::string_view>;
const Files& DashboardFiles();
const Files& DygraphFiles();

namespace {

using httplib::Request;
using httplib::Response;

constexpr char kHost[] = "127.0.0.1";
constexpr size_t kMaxRequestBytes = size_t{4} << 20;
constexpr size_t kThreads = 64;  // An open connection holds one, even when idle.

const httplib::Headers& SafetyHeaders() {
  static const httplib::Headers headers = {
      {"Content-Security-Policy",
       "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
       "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
      {"Cross-Origin-Opener-Policy", "same-origin"},
      {"Cross-Origin-Resource-Policy", "same-origin"},
      {"X-Content-Type-Options", "nosniff"},
      {"Referrer-Policy", "same-origin"},
      {"Cache-Control", "no-store"}};
  return headers;
}

// A name that an outside site controls could be pointed at loopback. The port may differ from ours,
// through an SSH tunnel.
bool ComesFromOwnPage(const Request& request) {
  const std::string host = request.get_header_value("Host");
  const std::string name = host.substr(0, host.find(':'));
  return (name == kHost || name == "localhost") &&
         (!request.has_header("Origin") || request.get_header_value("Origin") == "http://" + host);
}

bool Knows(const std::string& secret, const Request& request) {
  const std::string expected = "Bearer " + secret;
  const std::string given = request.get_header_value("Authorization");
  return given.size() == expected.size() &&
         CRYPTO_memcmp(given.data(), expected.data(), given.size()) == 0;
}

// The status for a request that may go no further, or 0. The library would read a chunked or a
// compressed body without limit.
int Refusal(const std::string& secret, const Request& request) {
  if (!ComesFromOwnPage(request)) return 403;
  if (request.method != "GET" && !Knows(secret, request)) return 401;
  if (request.has_header("Transfer-Encoding") || request.has_header("Content-Encoding")) return 411;
  return 0;
}

void ServeFile(const Request& request, Response& response) {
  const std::string name = request.path == "/" ? "index.html" : request.path.substr(1);
  const Files& files = name.starts_with("dygraph") ? DygraphFiles() : DashboardFiles();
  const auto file = files.find(name);
  if (file == files.end()) {
    response.status = 404;
    return;
  }
  const char* type = name.ends_with(".js")    ? "text/javascript; charset=utf-8"
                     : name.ends_with(".css") ? "text/css; charset=utf-8"
                     : name.ends_with(".svg") ? "image/svg+xml"
                                              : "text/html; charset=utf-8";
  response.set_content(file->second.data(), file->second.size(), type);
}

// The server's refusals are answers like any other, and not faults of HTTP.
void Answer(const absl::StatusOr<Json>& result, Response& response) {
  const Json body = result.ok() ? Json::Object({{"result", *result}})
                                : Json::Object({{"error", std::string(result.status().message())},
                                                {"code", result.status().raw_code()}});
  response.set_content(body.text(), "application/json");
}

}  // namespace

Dashboard::Dashboard(const Connection& server)
    : server_(server), secret_(RandomHex()), http_(std::make_unique<httplib::Server>()) {}

Dashboard::~Dashboard() { http_->stop(); }

void Dashboard::Route() {
  http_->set_pre_routing_handler([this](const Request& request, Response& response) {
    // Compressing would take longer than sending does on loopback, and has no switch.
    const_cast<Request&>(request).headers.erase("Accept-Encoding");
    const int refusal = Refusal(secret_, request);
    if (refusal == 0) return httplib::Server::HandlerResponse::Unhandled;
    response.status = refusal;
    response.set_content("Open the address that `flyball ui` printed.\n", "text/plain");
    return httplib::Server::HandlerResponse::Handled;
  });
  http_->set_error_handler([](const Request&, Response& response) {
    if (response.status == 413) response.set_content("A request is at most 4 MiB.\n", "text/plain");
  });
  http_->set_exception_handler([](auto&, Response& response, auto) { response.status = 500; });
  http_->Get("/[a-z./_]{0,80}", ServeFile);
  http_->Post(R"(/api/(\w{1,40}/\w{1,40}))", [this](const Request& request, Response& response) {
    Answer(CallAsJson(server_, request.matches[1], request.body), response);
  });
  http_->Post("/report", [this](const Request& request, Response& response) {
    const auto page = HtmlReport(server_, absl::StrSplit(request.body, ','));
    Answer(page.ok() ? absl::StatusOr<Json>(*page) : page.status(), response);
  });
}

absl::StatusOr<std::unique_ptr<Dashboard>> Dashboard::Start(const Connection& server, int port) {
  std::unique_ptr<Dashboard> dashboard(new Dashboard(server));
  httplib::Server& http = *dashboard->http_;
  dashboard->Route();
  http.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  http.set_default_headers(SafetyHeaders())
      .set_payload_max_length(kMaxRequestBytes)
      .set_tcp_nodelay(true)
      .set_keep_alive_max_count(1000)
      .set_keep_alive_timeout(2);
  // The library's own options would let another program share the port.
  int listener = -1;
  http.set_socket_options([&listener](int socket) {
    const int on = 1;
    setsockopt(listener = socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  dashboard->port_ =
      port == 0 ? http.bind_to_any_port(kHost) : http.bind_to_port(kHost, port) * port;
  if (dashboard->port_ <= 0) {
    return absl::InvalidArgumentError(absl::StrCat(
        "Cannot listen on port ", port, ". Choose another with --port, or leave that out."));
  }
  listen(listener, SOMAXCONN);  // The library's queue of five drops a page's burst of requests.
  dashboard->thread_ = std::jthread([&http] { http.listen_after_bind(); });
  while (!http.is_running()) std::this_thread::yield();  // Until then, stop() would be lost.
  return dashboard;
}

std::string Dashboard::url() const {
  return absl::StrCat("http://", kHost, ":", port_, "/#secret=", secret_);
}

}  // namespace flyball
