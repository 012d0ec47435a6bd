// Every call passes the gate, which finds out who is calling and whether they may.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <optional>
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "flyball/v1/admin.pb.h"
#include "storage/access.h"
#include "storage/store.h"

namespace grpc {
class ServerContext;
class Status;
}  // namespace grpc

namespace flyball {

struct Caller {
  std::string user;
  v1::Role role = v1::ROLE_UNSPECIFIED;
  std::string rig;  // The only one that a gateway may speak for.
  std::string peer;
};

// Passed to Serve for a call that any valid token may make.
inline constexpr v1::Role kAnyRole = v1::ROLE_UNSPECIFIED;

class Gate {
 public:
  using Handler = absl::FunctionRef<absl::Status(const Caller&)>;

  struct Tally {
    std::uint64_t calls = 0;
    double seconds = 0;
  };
  using Tallies = std::map<std::pair<std::string, absl::StatusCode>, Tally>;  // By method and code.

  static absl::StatusOr<std::unique_ptr<Gate>> Create(Store& store);

  // Runs `handler` if the caller has at least the role `needed`. A caller on the Unix socket with
  // no token is the server's owner, and an admin.
  grpc::Status Serve(grpc::ServerContext* context, const char* method, v1::Role needed,
                     Handler handler);
  // `authorization` is the header's value.
  absl::StatusOr<Caller> Admit(const std::string& authorization, v1::Role needed);

  // Returns the token's secret, which is not kept.
  absl::StatusOr<std::string> CreateToken(const v1::Token& token);
  // Also cancels the token's calls.
  absl::StatusOr<v1::Token> RevokeToken(const std::string& name);
  v1::TokenList ListTokens() const;

  // How long no call has been in progress.
  std::chrono::steady_clock::duration IdleTime() const;
  Tallies tallies() const;

 private:
  Gate(Store& store, const std::vector<TokenRecord>& tokens);

  absl::StatusOr<Caller> AdmitLocked(const std::string& authorization, v1::Role needed) const;
  absl::StatusOr<Caller> Enter(grpc::ServerContext* context, v1::Role needed);
  std::optional<TokenRecord> FindValid(const std::string& name) const;
  absl::Status Save(const TokenRecord& token);

  Store& store_;
  const std::string owner_;
  std::mutex editing_;  // Held while a token is created or revoked.

  mutable std::mutex mutex_;
  std::map<std::string, TokenRecord> tokens_;  // By hash. A stop never waits for the disk.
  std::map<grpc::ServerContext*, std::string>
      calls_;  // Those in progress, with their tokens' names.
  std::chrono::steady_clock::time_point last_call_ = std::chrono::steady_clock::now();
  Tallies tallies_;
};

}  // namespace flyball
