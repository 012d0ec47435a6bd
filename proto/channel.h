// How gateways and clients reach a server.
#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace grpc {
class Channel;
}

namespace flyball {

// Room for two policy files and a long profile.
inline constexpr int kMaxMessageBytes = 80 << 20;
inline constexpr int kDefaultPort = 7420;

// As the user gave them. An empty one is taken from the environment.
struct ChannelOptions {
  // --server, FLYBALL_SERVER: HOST[:PORT], unix:PATH, or a credentials file, which also holds the
  // token and the certificate. With neither, the socket in FLYBALL_HOME.
  std::string server;
  std::string token_file;  // --token-file, or the token itself in FLYBALL_TOKEN.
  std::string ca_file;     // --ca, FLYBALL_CA: the certificate authority to trust, as PEM.
};

struct Endpoint {
  std::string address;
  std::string token;
  std::string certificate;
};

// Whether neither the options nor the environment name a server.
bool UsesLocalServer(const ChannelOptions& options);

absl::StatusOr<Endpoint> ResolveEndpoint(const ChannelOptions& options);

// A channel with a connection of its own, which sends the token with every call. It uses TLS unless
// the address is a Unix socket, or is on loopback with no certificate given. It connects on first
// use, notices a frozen peer within 20 s, and tries to reconnect at least every second.
std::shared_ptr<grpc::Channel> OpenChannel(const Endpoint& endpoint);

struct HostAndPort {
  std::string host;  // An IPv6 address keeps its brackets.
  int port = kDefaultPort;

  bool loopback() const;
  std::string bare_host() const;  // With no brackets.
  std::string address() const;
};

absl::StatusOr<HostAndPort> ParseAddress(const std::string& address);

}  // namespace flyball
