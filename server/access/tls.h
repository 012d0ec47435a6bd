// The server's certificates, in the folder `tls` of its home.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/channel.h"

namespace flyball {

struct TlsSetup {
  HostAndPort address;  // As clients reach the server.
  // PEM. With no authority, clients trust their system's.
  std::string authority;
  std::string certificate;
  std::string key;
};

// Issues a certificate for these hosts, the first of which clients will use, and for loopback. The
// authority is made once, so that people stay enrolled when the certificate is issued again.
absl::Status SetUpTls(const std::filesystem::path& home, std::vector<std::string> hosts, int port);

// Nothing if it has not been set up.
absl::StatusOr<std::optional<TlsSetup>> LoadTls(const std::filesystem::path& home);

inline constexpr char kCertificateFile[] = "tls/server.pem";
inline constexpr char kKeyFile[] = "tls/server.key";

}  // namespace flyball
