#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "gateway/links/modbus_frame.h"
#include "gateway/links/registers.h"
#include "gateway/links/wire.h"

namespace flyball {

// A message to a device, and what its answer must look like.
struct ModbusRequest {
  static ModbusRequest Read(const Block& block) noexcept;
  static ModbusRequest Write(const Block& block, std::span<const std::uint16_t> values,
                             bool single) noexcept;
  static ModbusRequest WriteAndRead(const Block& written, std::span<const std::uint16_t> values,
                                    const Block& read) noexcept;

  int unit() const noexcept { return ByteAt(message.bytes(), 0); }
  int function() const noexcept { return ByteAt(message.bytes(), 1); }
  std::size_t reply_size() const noexcept { return data_bytes > 0 ? 3 + data_bytes : 6; }
  // Whether `reply` has this unit and function, and is an exception, as much data as was asked
  // for, or the write's own address and count.
  bool IsAnsweredBy(std::string_view reply) const noexcept;

  ModbusFrame message;
  int data_bytes = 0;  // In the reply; 0 for a plain write.
};

// Carries requests to devices, and gives each only its own reply.
class ModbusClient {
 public:
  virtual ~ModbusClient() = default;

  // On kNone, `reply` answers `request`, possibly with an exception, until the next call.
  virtual LinkError Exchange(const ModbusRequest& request, Instant deadline,
                             std::string_view& reply) noexcept = 0;
  // The port has come from another process, which may have left a request unanswered.
  virtual void Inherit() noexcept {}
  // Around a handshake: gives up on unanswered requests, and once the device has answered, waits
  // until any replies to them have passed.
  virtual void Forget() noexcept {}
  virtual void AwaitForgotten(Instant /*deadline*/) noexcept {}
};

std::unique_ptr<ModbusClient> MakeTcpClient(Wire& wire);
// `reads` and `readbacks` are all the blocks that will be read. A device may lack the latter.
std::unique_ptr<ModbusClient> MakeRtuClient(Wire& wire, std::span<const Block> reads,
                                            std::span<const Block> readbacks);

}  // namespace flyball
