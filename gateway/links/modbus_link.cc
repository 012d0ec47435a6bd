// A rig's signals as Modbus requests.
#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "gateway/links/modbus_client.h"
#include "gateway/links/wired_link.h"

namespace flyball {
namespace {

constexpr int kIllegalFunction = 1;
constexpr int kBridgeHasNoPath = 10, kBridgeGotNoAnswer = 11;
constexpr int kMaxWrittenRegisters = 121;  // What function 23 allows.

std::vector<Register> Places(const std::vector<Channel>& channels,
                             const std::optional<Register>& extra) {
  std::vector<Register> places;
  for (const Channel& channel : channels) places.push_back(channel.modbus);
  if (extra) places.push_back(*extra);
  return places;
}

std::vector<Block> Plan(const std::vector<Register>& places, int max_registers) {
  return PlanBlocks(places, max_registers,
                    max_registers == 1 ? 1 : std::min(16 * max_registers, kMaxBitsPerRequest));
}

class ModbusLink final : public WiredLink {
 public:
  explicit ModbusLink(const RigFile& file)
      : WiredLink(file),
        written_(Places(spec_.inputs, spec_.modbus.heartbeat)),
        reads_(Plan(Places(spec_.outputs, {}), spec_.modbus.max_registers)),
        writes_(Plan(written_, std::min(spec_.modbus.max_registers, kMaxWrittenRegisters))),
        identity_(Plan(Places({}, spec_.modbus.identity), spec_.modbus.max_registers)),
        fetched_(spec_.outputs.size()) {
    const auto heartbeat =
        std::ranges::find_if(writes_, [this](const Block& block) { return IsHeartbeat(block); });
    if (heartbeat != writes_.end()) std::rotate(heartbeat, heartbeat + 1, writes_.end());  // Last.
    std::vector<Block> all_reads = reads_;
    all_reads.insert(all_reads.end(), identity_.begin(), identity_.end());
    client_ = spec_.protocol == Protocol::kModbusTcp ? MakeTcpClient(wire_)
                                                     : MakeRtuClient(wire_, all_reads);
    single_writes_.assign(writes_.size(), spec_.modbus.single_writes);
    if (spec_.modbus.function_23) PairForFunction23();
  }

  double cycle_time_s() const noexcept override {
    double seconds = 0;
    const auto add = [&](const ModbusRequest& request) {
      seconds += wire_.Gap() + wire_.WireTime(request.message.bytes().size() +
                                              request.reply_size() + 2 * kCrcBytes);
    };
    for (const Block& block : reads_) {
      if (&block != paired_read_) add(ModbusRequest::Read(block));
    }
    for (const Block& block : writes_) {
      const auto values = std::span(words_).first(block.count);
      if (&block == paired_write_) {
        add(ModbusRequest::WriteAndRead(block, values, *paired_read_));
        continue;
      }
      const bool single = single_writes_[IndexOf(block)];
      for (int i = 0; i < (single ? block.count : 1); ++i)
        add(ModbusRequest::Write(block, values, single));
    }
    return seconds;
  }

 private:
  int IndexOf(const Block& write) const { return &write - writes_.data(); }

  bool IsHeartbeat(const Block& block) const {
    return block.members.size() == 1 && block.members[0] == std::ssize(spec_.inputs);
  }

  void PairForFunction23() {
    for (const Block& write : writes_) {
      for (const Block& read : reads_) {
        if (write.table != RegisterTable::kHolding || read.table != write.table ||
            read.unit != write.unit)
          continue;
        paired_write_ = &write;
        paired_read_ = &read;
        return;
      }
    }
  }

  // Leaves the data of the reply, if any, in words_.
  LinkError Ask(const ModbusRequest& request, const Block& block, Instant deadline) noexcept {
    wire_.SetSubject("a %s of %s address %d (count %d, unit %d)",
                     request.function() <= kReadInputRegisters ? "read" : "write",
                     TableName(block.table), block.address, block.count, block.unit);
    std::string_view reply;
    exception_ = 0;
    if (const LinkError error = client_->Exchange(request, deadline, reply);
        error != LinkError::kNone)
      return error;
    if (ByteAt(reply, 1) & kExceptionFlag) {
      exception_ = ByteAt(reply, 2);
      const bool unreachable = exception_ == kBridgeHasNoPath || exception_ == kBridgeGotNoAnswer;
      return wire_.Fail(unreachable ? LinkError::kTimeout : LinkError::kRefused,
                        ModbusExceptionName(exception_));
    }
    if (request.data_bytes > 0)
      UnpackValues(reply.substr(3), block.bits(), std::span(words_).first(block.count));
    return LinkError::kNone;
  }

  std::span<std::uint16_t> WordsOf(const Register& place, const Block& block) noexcept {
    return std::span(words_).subspan(place.address - block.address);
  }

  void Decode(const Block& block, std::span<double> raw) noexcept {
    for (const int i : block.members) {
      raw[i] = DecodeRegister(spec_.outputs[i].modbus, WordsOf(spec_.outputs[i].modbus, block));
    }
  }

  LinkError Greet(Instant deadline) noexcept override {
    fetched_until_ = {};
    client_->Forget();
    const LinkError error =
        identity_.empty() ? ReadAnything(deadline) : CheckIdentity(identity_[0], deadline);
    if (error == LinkError::kNone) client_->AwaitForgotten(deadline);
    return error;
  }

  LinkError CheckIdentity(const Block& block, Instant deadline) noexcept {
    const LinkError error = Ask(ModbusRequest::Read(block), block, deadline);
    const auto found = std::span(words_).first(block.count);
    std::array<std::uint16_t, 4> expected;
    EncodeRegister(*spec_.modbus.identity, spec_.modbus.identity_value, expected);
    if (error != LinkError::kNone || std::equal(found.begin(), found.end(), expected.begin()))
      return error;
    wire_.SetSubject("the identity check for the value %.17g", spec_.modbus.identity_value);
    return wire_.Fail(LinkError::kBadReply, ModbusFrame().Values(found, false).bytes().substr(1));
  }

  // One answer is enough, and even a refusal is one: Read reports on each block and unit.
  LinkError ReadAnything(Instant deadline) noexcept {
    LinkError error = LinkError::kNone;
    for (int unit = -1; const Block& block : reads_) {
      if (std::exchange(unit, block.unit) == block.unit) continue;
      error = Ask(ModbusRequest::Read(block), block, deadline);
      if (error == LinkError::kNone || error == LinkError::kRefused) return LinkError::kNone;
    }
    return error;
  }

  void Inherit() noexcept override { client_->Inherit(); }

  LinkError ReadRaw(Instant deadline, std::span<double> raw) noexcept override {
    const bool fetched = Now() < std::exchange(fetched_until_, {});
    LinkError worst = LinkError::kNone;
    for (int silent_unit = -1; const Block& block : reads_) {
      if (fetched && &block == paired_read_) {
        for (const int i : block.members) raw[i] = fetched_[i];
      } else if (block.unit != silent_unit) {
        const LinkError error = Ask(ModbusRequest::Read(block), block, deadline);
        if (error == LinkError::kNone) Decode(block, raw);
        if (error != LinkError::kNone && error != LinkError::kRefused) silent_unit = block.unit;
        worst = std::max(worst, error);
      }
    }
    return worst;
  }

  LinkError WriteRaw(Instant deadline, std::span<double> raw) noexcept override {
    LinkError worst = LinkError::kNone;
    beat_ = beat_ % 32766 + 1;
    for (const Block& block : writes_) {
      // The device's watchdog must not be told that all is well when its commands fail.
      if (worst != LinkError::kNone && IsHeartbeat(block)) break;
      for (const int i : block.members) {
        const double value = i < std::ssize(raw) ? raw[i] : block.bits() ? beat_ % 2 : beat_;
        EncodeRegister(written_[i], value, WordsOf(written_[i], block));
      }
      worst = std::max(worst, WriteBlock(block, deadline));
    }
    return worst;
  }

  // Falls back to simpler functions for good when the device says that it lacks one.
  LinkError WriteBlock(const Block& block, Instant deadline) noexcept {
    const auto values = std::span(words_).first(block.count);
    if (&block == paired_write_) {
      if (Ask(ModbusRequest::WriteAndRead(block, values, *paired_read_), *paired_read_, deadline) ==
          LinkError::kNone) {
        Decode(*paired_read_, fetched_);
        fetched_until_ = After(1.5 * rig_.period_s);
        return LinkError::kNone;
      }
      if (exception_ == kIllegalFunction) paired_write_ = paired_read_ = nullptr;
    }
    if (!single_writes_[IndexOf(block)]) {
      const LinkError error = Ask(ModbusRequest::Write(block, values, false), block, deadline);
      if (exception_ != kIllegalFunction) return error;
      // Half of a wide value must never be in force.
      if (block.count > std::ssize(block.members)) return error;
      single_writes_[IndexOf(block)] = true;
    }
    LinkError worst = LinkError::kNone;
    for (int i = 0; i < block.count; ++i) {
      const Block one{block.unit, block.table, block.address + i, 1};
      worst =
          std::max(worst, Ask(ModbusRequest::Write(one, values.subspan(i), true), one, deadline));
    }
    return worst;
  }

  const std::vector<Register> written_;  // The inputs, then the heartbeat.
  std::vector<Block> reads_, writes_, identity_;
  std::unique_ptr<ModbusClient> client_;
  std::array<std::uint16_t, kMaxBitsPerRequest> words_{};
  std::vector<bool> single_writes_;  // For each of writes_.
  int exception_ = 0;
  int beat_ = 0;

  // Function 23 reads as it writes, and the next Read uses that if it comes in time.
  const Block* paired_write_ = nullptr;
  const Block* paired_read_ = nullptr;
  std::vector<double> fetched_;
  Instant fetched_until_;
};

}  // namespace

std::unique_ptr<Link> MakeModbusLink(const RigFile& file) {
  return std::make_unique<ModbusLink>(file);
}

}  // namespace flyball
