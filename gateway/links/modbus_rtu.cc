// Modbus RTU, on a serial line or over TCP. An RTU reply does not say which request it answers, so
// a late one, or an adapter's echo, could be credited to the next.
//
// A unit answers in order. While it owes a reply, nothing is read from it but a "fence": a read
// of a size that no real one has. Once that or a write is answered, no older reply is to come.
#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "gateway/links/modbus_client.h"

namespace flyball {
namespace {

constexpr int kMostOwed = 3;  // Older requests count as lost.

// A read from `unit` whose reply is unlike that of any block in `reads`. It is a part of the
// largest of `known` if it can be; otherwise the device's exception serves as well.
Block FenceFor(int unit, std::span<const Block> known, std::span<const Block> reads) {
  const Block& largest = *std::ranges::max_element(
      known, {}, [&](const Block& block) { return block.unit == unit ? block.bytes() : 0; });
  Block fence{unit, largest.table, largest.address, 1};
  const auto alike = [&](const Block& other) {
    return other.unit == unit && other.table == fence.table && other.bytes() == fence.bytes();
  };
  while (std::ranges::any_of(reads, alike)) ++fence.count;
  return fence;
}

class RtuClient final : public ModbusClient {
 public:
  RtuClient(Wire& wire, std::span<const Block> reads, std::span<const Block> readbacks)
      : wire_(wire), port_(wire.port()) {
    std::vector<Block> all(reads.begin(), reads.end());
    all.insert(all.end(), readbacks.begin(), readbacks.end());
    for (const std::span<const Block> known : {reads, readbacks}) {
      for (const Block& block : known) {
        if (Fence(block.unit) == nullptr)
          fences_.push_back(ModbusRequest::Read(FenceFor(block.unit, known, all)));
      }
    }
  }

  LinkError Exchange(const ModbusRequest& request, Instant deadline,
                     std::string_view& reply) noexcept override {
    if (request.data_bytes == 0) {  // A write never waits for a fence: it may be the safe values.
      if (!echoes_ && LooksLikeItsEcho(request)) TestForEcho(request.unit(), deadline);
      return Transact(request, deadline, reply);
    }
    Settle(deadline);
    for (int attempt = 0; attempt < 4 * kMostOwed; ++attempt) {
      const bool fencing = owed_[request.unit()] > 0;
      const LinkError error = Transact(fencing ? *Fence(request.unit()) : request, deadline, reply);
      if (error != LinkError::kNone || (!fencing && owed_[request.unit()] == 0)) return error;
    }
    return wire_.Fail(LinkError::kBadReply, reply);
  }

  void Inherit() noexcept override { quiet_until_ = After(std::min(wire_.guard_s(), 0.02)); }

  void Forget() noexcept override {
    for (int& owed : owed_) forgotten_ |= std::exchange(owed, 0) > 0;
  }

  void AwaitForgotten(Instant deadline) noexcept override {
    while (forgotten_ && Now() < deadline) {
      forgotten_ = port_.Receive(wire_.ReplyDeadline(0, deadline)) == LinkError::kNone;
      DropNoise();
    }
  }

 private:
  static bool LooksLikeItsEcho(const ModbusRequest& request) {
    return request.function() == kWriteCoil || request.function() == kWriteRegister;
  }

  const ModbusRequest* Fence(int unit) const {
    const auto found = std::ranges::find(fences_, unit, &ModbusRequest::unit);
    return found == fences_.end() ? nullptr : &*found;
  }

  // Any answer tells. The unit that is about to be written is asked first, as others may be dead.
  void TestForEcho(int unit, Instant deadline) noexcept {
    const std::size_t own = Fence(unit) == nullptr ? 0 : Fence(unit) - fences_.data();
    std::string_view reply;
    Transact(fences_[(own + echo_tests_[unit]++) % fences_.size()], deadline, reply);
  }

  // Takes the next valid frame from the port's buffer, with any noise before it. If `echo` comes
  // first, takes that and clears it.
  std::string_view TakeFrame(std::string_view& echo) noexcept {
    const std::string_view bytes = port_.received();
    for (std::size_t at = 0; at < bytes.size(); ++at) {
      const std::string_view rest = bytes.substr(at);
      const bool echoed = !echo.empty() && rest.starts_with(echo);
      if (!echoed && at == 0 && echo.starts_with(rest)) break;  // Too soon to tell.
      const std::size_t length = echoed ? echo.size() : RtuReplyLength(rest);
      if (length == 0) continue;
      wire_.Received(bytes.substr(0, at));
      wire_.Received(rest.substr(0, length));
      port_.Consume(at + length);
      if (!echoed) return rest.substr(0, length);
      return TakeFrame(echo = {});
    }
    return {};
  }

  void DropNoise() noexcept {
    wire_.Received(port_.received());
    port_.Consume(port_.received().size());
  }

  // Clears the line, and after a timeout leaves it to the late reply for a while.
  void Settle(Instant deadline) noexcept {
    const Instant latest = wire_.ReplyDeadline(0, deadline);
    std::string_view no_echo;
    do {
      for (std::string_view frame; !(frame = TakeFrame(no_echo)).empty(); quiet_until_ = {}) {
        Repay(ByteAt(frame, 0));
      }
      // A frame that has begun is given the time for its next bytes.
      if (!port_.received().empty()) {
        quiet_until_ = std::max(quiet_until_, After(wire_.Gap(), port_.last_received()));
      }
    } while (port_.Receive(std::min(quiet_until_, latest)) == LinkError::kNone && Now() < latest);
    DropNoise();
  }

  void Repay(int unit) noexcept { owed_[unit] = std::max(owed_[unit] - 1, 0); }
  void Owe(int unit) noexcept { owed_[unit] = std::min(owed_[unit] + 1, kMostOwed); }

  LinkError Transact(const ModbusRequest& request, Instant deadline,
                     std::string_view& reply) noexcept {
    Settle(deadline);
    const ModbusFrame frame = ModbusFrame::ForRtu(request.message.bytes());
    LinkError error = wire_.Send(frame.bytes(), deadline);
    if (error != LinkError::kNone) return error;
    error = AwaitReply(
        request, frame.bytes(),
        wire_.ReplyDeadline(frame.bytes().size() + request.reply_size() + kCrcBytes, deadline),
        reply);
    if (error != LinkError::kNone) {
      // Some devices ignore what they should refuse, so a fence adds no debt.
      if (&request != Fence(request.unit())) Owe(request.unit());
      quiet_until_ = std::min(After(wire_.guard_s()), deadline);
      // A converter that has restarted leaves a connection that only looks open.
      if (!wire_.spec().is_serial() && owed_[request.unit()] == kMostOwed) port_.Close();
    }
    return error;
  }

  LinkError AwaitReply(const ModbusRequest& request, std::string_view sent, Instant deadline,
                       std::string_view& reply) noexcept {
    std::string_view echo = echoes_.value_or(true) ? sent : std::string_view();
    const bool trusting = owed_[request.unit()] == 0;
    bool surprised = false;
    LinkError error = LinkError::kNone;
    ModbusFrame stray;
    for (bool late = false; error == LinkError::kNone;) {
      for (std::string_view frame; !(frame = TakeFrame(echo)).empty();) {
        reply = frame.substr(0, frame.size() - kCrcBytes);
        Repay(ByteAt(reply, 0));
        if (request.IsAnsweredBy(reply)) {
          if (!echoes_) echoes_ = echo.empty();
          if (surprised) Owe(request.unit());  // More was under way than we knew: ask again.
          return LinkError::kNone;
        }
        surprised |= trusting && ByteAt(reply, 0) == request.unit();
        if (trusting) stray = ModbusFrame().Bytes(frame);
      }
      if (std::exchange(late, Now() >= deadline)) break;  // A babbling line never falls silent.
      error = port_.Receive(deadline);
    }
    if (error == LinkError::kDisconnected) return wire_.Fail(error);
    const std::string_view heard = stray.bytes().empty() ? port_.received() : stray.bytes();
    return wire_.Fail(heard.empty() ? LinkError::kTimeout : LinkError::kBadReply, heard);
  }

  Wire& wire_;
  Port& port_;
  std::vector<ModbusRequest> fences_;
  std::array<int, 256> owed_{};  // Unanswered requests, by unit.
  std::optional<bool> echoes_;   // Whether the adapter hears itself; the first reply tells.
  std::array<unsigned, 256> echo_tests_{};
  bool forgotten_ = false;
  Instant quiet_until_;
};

}  // namespace

std::unique_ptr<ModbusClient> MakeRtuClient(Wire& wire, std::span<const Block> reads,
                                            std::span<const Block> readbacks) {
  return std::make_unique<RtuClient>(wire, reads, readbacks);
}

}  // namespace flyball
