// gRPC's generic service, as blocking calls with a thread each. Unlike a generated service, it
// hands over a call before its request has been received or parsed.
#pragma once

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/grpcpp.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace flyball {

// One thread may read while another writes.
class RawCall {
 public:
  // Both are false if the client has left, and Read also if it has finished.
  bool Read(grpc::ByteBuffer& bytes);
  bool Write(const grpc::ByteBuffer& bytes);
  // Goes out together with the status.
  void Answer(grpc::ByteBuffer bytes) { answer_ = std::move(bytes); }

  bool cancelled() const { return over_; }
  grpc::GenericServerContext& context() { return context_; }

 private:
  friend class Switchboard;

  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  std::optional<grpc::ByteBuffer> answer_;
  std::atomic<bool> over_ = false;
};

// Takes every call that no other service does.
class Switchboard {
 public:
  using Handler = std::function<grpc::Status(RawCall&)>;

  Switchboard(grpc::ServerBuilder& builder, Handler handler);
  Switchboard(const Switchboard&) = delete;
  // Waits for the handlers. The server must have been shut down.
  ~Switchboard();

  // Call it once the server has started.
  void Open() { Accept(); }

 private:
  void Accept();
  void Dispatch(const std::shared_ptr<RawCall>& call);
  void Serve(const std::shared_ptr<RawCall>& call) const;
  static void Finish(const std::shared_ptr<RawCall>& call, const grpc::Status& status);

  const Handler handler_;
  grpc::AsyncGenericService service_;
  const std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::mutex mutex_;
  std::condition_variable ended_;
  int calls_ = 0;  // With the one that is being waited for.
  std::jthread poller_;
};

}  // namespace flyball
