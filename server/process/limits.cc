#include "server/process/limits.h"

#include <grpcpp/grpcpp.h>
#include <grpcpp/support/server_interceptor.h>

#include <atomic>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "server/services/routes.h"

namespace flyball {
namespace {

namespace hooks = grpc::experimental;

constexpr int kMaxThreads = 2000;  // For health checks and reflection.
constexpr int kMaxReflections = 32;
// gRPC receives a whole message before it looks at its size. Past this, it ends streams.
constexpr std::size_t kMaxBufferedBytes = 256 << 20;

// Reflection needs no token, and each of its streams holds a thread, which a stop may need.
class ReflectionLimit final : public hooks::ServerInterceptorFactoryInterface {
 public:
  hooks::Interceptor* CreateServerInterceptor(hooks::ServerRpcInfo* call) override {
    const bool counts = std::string_view(call->method()).starts_with("/grpc.reflection.");
    return counts ? new Place(*call, open_) : nullptr;
  }

 private:
  // It lasts as long as its call.
  class Place final : public hooks::Interceptor {
   public:
    Place(hooks::ServerRpcInfo& call, std::atomic<int>& open)
        : call_(call), open_(open), refused_(++open > kMaxReflections) {}
    ~Place() override { --open_; }

    void Intercept(hooks::InterceptorBatchMethods* batch) override {
      if (std::exchange(refused_, false)) call_.server_context()->TryCancel();
      batch->Proceed();
    }

   private:
    hooks::ServerRpcInfo& call_;
    std::atomic<int>& open_;
    bool refused_;
  };

  std::atomic<int> open_ = 0;
};

}  // namespace

void SetLimits(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxBulkRequestBytes);
  builder.SetResourceQuota(
      grpc::ResourceQuota().SetMaxThreads(kMaxThreads).Resize(kMaxBufferedBytes));
  // gRPC would inflate a message to any size.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  std::vector<std::unique_ptr<hooks::ServerInterceptorFactoryInterface>> limits;
  limits.push_back(std::make_unique<ReflectionLimit>());
  builder.experimental().SetInterceptorCreators(std::move(limits));

  // A peer that freezes or vanishes loses its connection, also an idle one.
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 20'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0);
}

}  // namespace flyball
