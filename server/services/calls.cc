#include "server/services/calls.h"

#include <future>
#include <system_error>

#include "absl/functional/function_ref.h"

namespace flyball {
namespace {

constexpr int kMaxCalls = 2000;

// Each tag in the queue is one of these, which the poller runs and deletes.
using Completion = std::function<void(bool ok)>;

// Starts an operation with a tag, and waits for its result.
bool Await(absl::FunctionRef<void(void* tag)> start) {
  const auto result = std::make_shared<std::promise<bool>>();
  std::future<bool> done = result->get_future();
  start(new Completion([result](bool ok) { result->set_value(ok); }));
  return done.get();
}

void Poll(grpc::CompletionQueue* queue) {
  void* tag = nullptr;
  for (bool ok = false; queue->Next(&tag, &ok);) {
    const std::unique_ptr<Completion> completion(static_cast<Completion*>(tag));
    (*completion)(ok);
  }
}

grpc::Status TooManyCalls() {
  return {grpc::StatusCode::RESOURCE_EXHAUSTED,
          "The server has too many calls in progress. Try again."};
}

}  // namespace

bool RawCall::Read(grpc::ByteBuffer& bytes) {
  return Await([&](void* tag) { stream_.Read(&bytes, tag); });
}

bool RawCall::Write(const grpc::ByteBuffer& bytes) {
  return Await([&](void* tag) { stream_.Write(bytes, tag); });
}

Switchboard::Switchboard(grpc::ServerBuilder& builder, Handler handler)
    : handler_(std::move(handler)),
      queue_(builder.AddCompletionQueue()),
      poller_(Poll, queue_.get()) {
  builder.RegisterAsyncGenericService(&service_);
}

Switchboard::~Switchboard() {
  std::unique_lock lock(mutex_);
  ended_.wait(lock, [&] { return calls_ == 0; });
  queue_->Shutdown();
}

// A call lives as long as its thread or one of its tags does.
void Switchboard::Accept() {
  const std::shared_ptr<RawCall> call(new RawCall, [this](const RawCall* ended) {
    delete ended;
    const std::lock_guard lock(mutex_);
    --calls_;
    ended_.notify_all();
  });
  if (const std::lock_guard lock(mutex_); true) ++calls_;
  auto* const over = new Completion([call](bool) { call->over_ = true; });
  call->context_.AsyncNotifyWhenDone(over);
  service_.RequestCall(&call->context_, &call->stream_, queue_.get(), queue_.get(),
                       new Completion([this, call, over](bool came) {
                         if (!came) return delete over;  // It comes only for a call that began.
                         Accept();
                         Dispatch(call);
                       }));
}

void Switchboard::Dispatch(const std::shared_ptr<RawCall>& call) {
  if (const std::lock_guard lock(mutex_); calls_ > kMaxCalls) return Finish(call, TooManyCalls());
  try {
    std::thread(&Switchboard::Serve, this, call).detach();
  } catch (const std::system_error&) {
    Finish(call, TooManyCalls());
  }
}

void Switchboard::Serve(const std::shared_ptr<RawCall>& call) const {
  try {
    Finish(call, handler_(*call));
  } catch (const std::exception& error) {  // Such as for want of memory. It fails this call alone.
    Finish(call, {grpc::StatusCode::INTERNAL, error.what()});
  }
}

void Switchboard::Finish(const std::shared_ptr<RawCall>& call, const grpc::Status& status) {
  auto* const sent = new Completion([call](bool) {});
  if (call->answer_ && status.ok()) {
    call->stream_.WriteAndFinish(*call->answer_, {}, status, sent);
  } else {
    call->stream_.Finish(status, sent);
  }
}

}  // namespace flyball
