// FLYBALL_HOME, where a server and its machine's gateways keep their state.
#pragma once

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace flyball {

// Names in the home.
inline constexpr char kServerSocket[] = "server.sock";
inline constexpr char kServerLog[] = "server.log";
// Clients hold a shared lock on this, and an idle server leaves only if it can get it exclusively.
inline constexpr char kClientsLock[] = "clients.lock";

// $FLYBALL_HOME, $XDG_DATA_HOME/flyball or ~/.local/share/flyball, as an absolute path. It is
// created, for its owner alone, if it is missing.
absl::StatusOr<std::filesystem::path> FlyballHome();

// A path to the same socket that fits in sockaddr_un and in a gRPC address, however long or odd
// `path` is. It is good in this process only. The socket's folder must exist.
std::string ShortSocketPath(const std::filesystem::path& path);

}  // namespace flyball
