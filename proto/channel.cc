#include "proto/channel.h"

#include <arpa/inet.h>
#include <google/protobuf/util/json_util.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/home.h"
#include "control/rig/status.h"
#include "flyball/v1/admin.pb.h"

namespace flyball {
namespace {

namespace hooks = grpc::experimental;

constexpr std::size_t kMaxCredentialBytes = 1 << 20;
constexpr std::string_view kUnix = "unix:";

// gRPC's own resolver asks only name servers, so it misses the .local names that the system finds
// by multicast. The choice can be made only in the environment, and before gRPC starts.
[[maybe_unused]] const int kUsesSystemResolver = setenv("GRPC_DNS_RESOLVER", "native", 0);

std::string OrEnvironment(const std::string& given, const char* variable) {
  const char* value = std::getenv(variable);
  return given.empty() && value != nullptr ? value : given;
}

// gRPC's own call credentials are not sent without TLS, as on loopback.
class TokenSender final : public hooks::Interceptor,
                          public hooks::ClientInterceptorFactoryInterface {
 public:
  explicit TokenSender(std::string token) : token_(std::move(token)) {}

  hooks::Interceptor* CreateClientInterceptor(hooks::ClientRpcInfo*) override {
    return new TokenSender(token_);
  }

  void Intercept(hooks::InterceptorBatchMethods* call) override {
    if (call->QueryInterceptionHookPoint(
            hooks::InterceptionHookPoints::PRE_SEND_INITIAL_METADATA)) {
      call->GetSendInitialMetadata()->emplace("authorization", "Bearer " + token_);
    }
    call->Proceed();
  }

 private:
  const std::string token_;
};

absl::StatusOr<Endpoint> ReadCredentials(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxCredentialBytes));
  v1::Credentials file;
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  if (!google::protobuf::util::JsonStringToMessage(text, &file, options).ok() ||
      file.token().empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat(path, " is not a credentials file. `flyball token create` writes one."));
  }
  return Endpoint{file.address(), file.token(), file.certificate()};
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxCredentialBytes));
  if (!absl::StrContains(text, '{')) return text;
  ASSIGN_OR_RETURN(const Endpoint credentials, ReadCredentials(path));
  return credentials.token;
}

absl::StatusOr<Endpoint> FindServer(const std::string& server) {
  if (server.empty()) {
    ASSIGN_OR_RETURN(const std::filesystem::path home, FlyballHome());
    return Endpoint{"unix:" + (home / kServerSocket).string()};
  }
  if (server.starts_with(kUnix)) return Endpoint{server};
  std::error_code ignored;
  if (std::filesystem::is_socket(server, ignored)) return Endpoint{"unix:" + server};
  const bool is_file = absl::StrContains(server, '/') || server.ends_with(".json") ||
                       std::filesystem::is_regular_file(server, ignored);
  return is_file ? ReadCredentials(server) : Endpoint{server};
}

}  // namespace

bool HostAndPort::loopback() const {
  in_addr ip{};
  return host == "localhost" || host == "[::1]" ||
         (inet_pton(AF_INET, host.c_str(), &ip) == 1 && ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET);
}

std::string HostAndPort::bare_host() const {
  return absl::StrReplaceAll(host, {{"[", ""}, {"]", ""}});
}

std::string HostAndPort::address() const { return absl::StrCat(host, ":", port); }

absl::StatusOr<HostAndPort> ParseAddress(const std::string& address) {
  const std::size_t colon = address.find(':', address.starts_with('[') ? address.find(']') : 0);
  HostAndPort parsed{address.substr(0, colon)};
  const bool port_ok =
      colon == std::string::npos || absl::SimpleAtoi(address.substr(colon + 1), &parsed.port);
  const bool host_ok = !parsed.host.empty() && std::ranges::all_of(parsed.host, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(".-_:[]", c);
  });
  if (!host_ok || !port_ok || parsed.port < 0 || parsed.port > 65535) {
    return absl::InvalidArgumentError(absl::StrCat(
        "\"", address, "\" is not an address. Write HOST:PORT, such as lab.example:", kDefaultPort,
        "."));
  }
  return parsed;
}

bool UsesLocalServer(const ChannelOptions& options) {
  return OrEnvironment(options.server, "FLYBALL_SERVER").empty();
}

absl::StatusOr<Endpoint> ResolveEndpoint(const ChannelOptions& options) {
  ASSIGN_OR_RETURN(Endpoint endpoint, FindServer(OrEnvironment(options.server, "FLYBALL_SERVER")));
  if (!endpoint.address.starts_with(kUnix)) {
    ASSIGN_OR_RETURN(const HostAndPort parsed, ParseAddress(endpoint.address));
    endpoint.address = parsed.address();
  }
  if (!options.token_file.empty()) {
    ASSIGN_OR_RETURN(endpoint.token, ReadToken(options.token_file));
  }
  // The environment's token is for some other server than the private one.
  if (!UsesLocalServer(options)) endpoint.token = OrEnvironment(endpoint.token, "FLYBALL_TOKEN");
  absl::StripAsciiWhitespace(&endpoint.token);
  if (endpoint.token.size() > 200 || !std::ranges::all_of(endpoint.token, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError("That is not a token. `flyball token create` makes one.");
  }
  const std::string ca_file =
      endpoint.certificate.empty() ? OrEnvironment(options.ca_file, "FLYBALL_CA") : options.ca_file;
  if (!ca_file.empty()) {
    ASSIGN_OR_RETURN(endpoint.certificate, ReadFile(ca_file, kMaxCredentialBytes));
  }
  return endpoint;
}

std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);  // They keep a copy of what is sent.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 5'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 15'000);
  arguments.SetInt("grpc.http2.ping_timeout_ms", 15'000);  // Later versions of gRPC go by this one.
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 800);
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 10'000);  // This is the connect timeout.

  std::string target = endpoint.address;
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (target.starts_with(kUnix)) {
    const std::filesystem::path path = target.substr(kUnix.size());
    target = "unix:" + ShortSocketPath(path.lexically_normal());
  } else {
    const absl::StatusOr<HostAndPort> parsed = ParseAddress(target);
    if (!parsed.ok() || !parsed->loopback() || !endpoint.certificate.empty()) {
      credentials = grpc::SslCredentials({.pem_root_certs = endpoint.certificate});
    }
    target = "dns:///" + target;
  }
  std::vector<std::unique_ptr<hooks::ClientInterceptorFactoryInterface>> senders;
  if (!endpoint.token.empty()) senders.push_back(std::make_unique<TokenSender>(endpoint.token));
  return hooks::CreateCustomChannelWithInterceptors(target, credentials, arguments,
                                                    std::move(senders));
}

}  // namespace flyball
