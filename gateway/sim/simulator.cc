#include "gateway/sim/simulator.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iostream>
#include <utility>

#include "control/rig/status.h"

namespace flyball {
namespace {

constexpr double kIdleS = 0.02;    // How often the plant and the watchdog run with no traffic.
constexpr double kPacketS = 1e-3;  // A USB adapter passes bytes on this often.
constexpr std::size_t kMostBuffered = 16'384, kMostPeers = 64;

// Appends what can be read. Returns false at the end of the stream.
bool ReadInto(int descriptor, std::string& text) {
  char bytes[4096];
  const ssize_t count = read(descriptor, bytes, sizeof bytes);
  if (text.size() > kMostBuffered) text.clear();
  if (count > 0) text.append(bytes, count);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

}  // namespace

Simulator::Simulator(const RigFile& file, SimulatorOptions options, Outlet& outlet)
    : file_(file),
      options_(std::move(options)),
      outlet_(outlet),
      bench_(file, options_.bench),
      device_(std::visit([this](const auto& protocol) { return MakeDeviceFor(bench_, protocol); },
                         file.link->protocol)),
      byte_time_s_(file.link->is_serial() && !options_.bench.lockstep
                       ? file.link->serial.byte_time_s() / options_.bench.speed
                       : 0) {}

absl::Status Simulator::CheckFaults() const {
  Bench bench(file_, {});
  Faults faults;
  for (const auto& [time, command] : options_.faults)
    RETURN_IF_ERROR(InjectFault(command, faults, bench).status());
  return absl::OkStatus();
}

absl::Status Simulator::Run(const volatile std::sig_atomic_t& stop) {
  const bool tcp = !file_.link->is_serial();
  while (!stop) {
    RETURN_IF_ERROR(FollowPlug());
    std::vector<pollfd> watched = {
        {options_.commands ? STDIN_FILENO : -1, POLLIN},
        {tcp && peers_.size() < kMostPeers ? outlet_.descriptor() : -1, POLLIN}};
    for (const Peer& peer : peers_) watched.push_back({peer.descriptor, POLLIN});
    const timespec wait{0, std::max<long>(0, (NextEvent() - Now()) / std::chrono::nanoseconds(1))};
    ppoll(watched.data(), watched.size(), &wait, nullptr);

    bench_.Update();
    RunSchedule();
    if (watched[0].revents != 0) ReadCommands();
    auto event = watched.begin() + 2;
    peers_.remove_if([&](Peer& peer) {
      const bool gone = (event++)->revents != 0 && !Receive(peer);
      gone ? static_cast<void>(close(peer.descriptor)) : SendDue(peer);
      return gone;
    });
    const int accepted = watched[1].revents != 0
                             ? accept4(outlet_.descriptor(), nullptr, nullptr, SOCK_NONBLOCK)
                             : -1;
    if (const int on = 1; accepted >= 0) {
      setsockopt(accepted, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      peers_.push_back({accepted});
    }
  }
  return absl::OkStatus();
}

absl::Status Simulator::FollowPlug() {
  if (Now() < faults_.unplugged_until) {
    for (const Peer& peer : peers_) close(peer.descriptor);
    peers_.clear();
    outlet_.Unplug();
    return absl::OkStatus();
  }
  if (outlet_.descriptor() < 0) RETURN_IF_ERROR(outlet_.Plug());
  if (file_.link->is_serial() && peers_.empty()) peers_.push_back({dup(outlet_.descriptor())});
  return absl::OkStatus();
}

void Simulator::RunSchedule() {
  auto& schedule = options_.faults;
  while (!schedule.empty() && bench_.first_write() &&
         Now() >= After(schedule.begin()->first, *bench_.first_write())) {
    InjectFault(schedule.begin()->second, faults_, bench_).IgnoreError();
    schedule.erase(schedule.begin());
  }
  if (Now() < next_announcement_) return;
  // Faster than the period, as a board with a clock of its own must be if no sample is to miss.
  next_announcement_ = After(std::max(kPacketS, file_.rig.period_s / options_.bench.speed / 2));
  for (Peer& peer : peers_) {
    if (peer.sending.empty() && Now() >= faults_.deaf_until)
      Queue(peer, device_->Announce(), Now());
  }
}

Instant Simulator::NextEvent() const {
  Instant next = After(kIdleS);
  if (device_->announces()) next = std::min(next, next_announcement_);
  for (const Peer& peer : peers_) {
    if (!peer.sending.empty()) next = std::min(next, peer.sending.front().first);
  }
  return next;
}

void Simulator::ReadCommands() {
  options_.commands = ReadInto(STDIN_FILENO, typed_);
  for (std::size_t end; (end = typed_.find('\n')) != typed_.npos; typed_.erase(0, end + 1)) {
    const absl::StatusOr<std::string> answer = InjectFault(typed_.substr(0, end), faults_, bench_);
    std::cout << answer.value_or(std::string(answer.status().message())) << std::endl;
  }
}

bool Simulator::Receive(Peer& peer) {
  if (!ReadInto(peer.descriptor, peer.received)) return false;
  if (Now() < std::max(faults_.deaf_until, faults_.unplugged_until)) peer.received.clear();
  while (const std::optional<std::string> request = device_->TakeRequest(peer.received)) {
    if (Now() >= After(file_.link->pause_s, peer.last_sent)) Reply(peer, *request);
  }
  return true;
}

void Simulator::Reply(Peer& peer, const std::string& request) {
  const Instant heard = After(request.size() * byte_time_s_);
  if (faults_.echo) Queue(peer, request, Now());
  std::string reply = device_->Answer(request);
  const auto suffers = [](int& count) { return count > 0 && count-- > 0; };
  if (reply.empty() || suffers(faults_.dropped)) return;
  if (suffers(faults_.corrupt)) reply[0] ^= 0x40;
  const Instant start = After(suffers(faults_.late) ? faults_.late_s : 0, heard);
  const std::size_t head =
      faults_.split_s > 0 && reply.size() > 3 ? reply.size() - 3 : reply.size();
  Queue(peer, reply.substr(0, head), start);
  Queue(peer, reply.substr(head), After(std::exchange(faults_.split_s, 0), start));
}

void Simulator::Queue(Peer& peer, std::string_view bytes, Instant start) {
  if (peer.sending.size() > kMostBuffered) return;
  const std::size_t packet = byte_time_s_ > 0 ? 1 + kPacketS / byte_time_s_ : bytes.size();
  Instant due = peer.sending.empty() ? start : std::max(start, peer.sending.back().first);
  for (std::size_t at = 0; at < bytes.size(); at += packet) {
    const std::string_view piece = bytes.substr(at, packet);
    due = After(piece.size() * byte_time_s_, due);
    peer.sending.emplace_back(due, piece);
  }
}

void Simulator::SendDue(Peer& peer) {
  for (; !peer.sending.empty() && peer.sending.front().first <= Now(); peer.sending.pop_front()) {
    const std::string& piece = peer.sending.front().second;
    peer.last_sent = Now();
    // As on a wire, what nobody takes is lost.
    [[maybe_unused]] const ssize_t sent = write(peer.descriptor, piece.data(), piece.size());
  }
}

}  // namespace flyball
