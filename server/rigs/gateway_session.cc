#include "server/rigs/gateway_session.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "control/rig/status.h"
#include "proto/status.h"

namespace flyball {

// One write at a time, and the welcome before any other.
bool GatewaySession::Send(const v1::Command* command, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_until(lock, deadline, [&] { return !writing_; }) || closed_) return false;
  writing_ = true;
  const bool welcomed = std::exchange(welcomed_, true);
  lock.unlock();
  v1::Command welcome;
  welcome.mutable_welcome();
  const bool sent =
      (welcomed || stream_.write(welcome)) && (command == nullptr || stream_.write(*command));
  lock.lock();
  writing_ = false;
  changed_.notify_all();
  return sent;
}

void GatewaySession::Welcome() { Send(nullptr, Clock::now()); }

void GatewaySession::Receive(const v1::GatewayMessage& message) {
  const std::lock_guard lock(mutex_);
  if (message.has_status()) status_ = message.status();
  if (const auto found = awaited_.find(message.reply().command_id()); found != awaited_.end()) {
    found->second = message.reply();
    changed_.notify_all();
  }
}

void GatewaySession::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
  if (writing_) stream_.cancel();
  changed_.wait(lock, [&] { return !writing_; });
}

void GatewaySession::Cancel() {
  const std::lock_guard lock(mutex_);
  if (!closed_) stream_.cancel();
}

absl::StatusOr<v1::Reply> GatewaySession::Ask(v1::Command command, std::chrono::seconds timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  if (command.has_stop()) ++stops_;
  std::unique_lock lock(mutex_);
  command.set_id(++last_id_);
  const auto slot = awaited_.try_emplace(command.id()).first;
  lock.unlock();
  const bool sent = Send(&command, deadline);
  lock.lock();
  if (sent) changed_.wait_until(lock, deadline, [&] { return slot->second || closed_; });
  std::optional<v1::Reply> reply = std::move(slot->second);
  awaited_.erase(slot);
  if (reply) return *std::move(reply);
  return absl::UnavailableError(absl::StrCat("The gateway of ", rig_file_.rig.name,
                                             closed_ ? " disconnected" : " did not answer",
                                             ", so the rig's state is unknown. On the gateway's "
                                             "machine, `flyball stop` needs no server."));
}

absl::StatusOr<v1::Reply> GatewaySession::Order(v1::Command command, std::chrono::seconds timeout) {
  ASSIGN_OR_RETURN(v1::Reply reply, Ask(std::move(command), timeout));
  RETURN_IF_ERROR(FromProto(reply.error()));
  return reply;
}

v1::GatewayStatus GatewaySession::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

}  // namespace flyball
