#pragma once

#include <grpcpp/server.h>

#include <atomic>
#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "gateway/gateway.h"

namespace flyball {

// The gateway's socket on its own machine, which works with no server.
class LocalService final : public local::Gateway::Service {
 public:
  static absl::StatusOr<std::unique_ptr<LocalService>> Start(flyball::Gateway& gateway,
                                                             const std::filesystem::path& socket);
  ~LocalService() override;

  bool dismissed() const { return dismissed_; }

  grpc::Status Describe(grpc::ServerContext*, const v1::Empty*,
                        local::Description* description) override;
  grpc::Status Execute(grpc::ServerContext*, const v1::Command* command, v1::Reply* reply) override;
  grpc::Status Lease(grpc::ServerContext*,
                     grpc::ServerReaderWriter<v1::Empty, v1::Empty>* stream) override;
  grpc::Status Dismiss(grpc::ServerContext*, const v1::Empty*, v1::Empty*) override;

 private:
  explicit LocalService(flyball::Gateway& gateway) : gateway_(gateway) {}

  flyball::Gateway& gateway_;
  std::unique_ptr<grpc::Server> server_;
  std::atomic<bool> dismissed_ = false;
};

}  // namespace flyball
