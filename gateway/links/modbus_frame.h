// Modbus frames, for both ends of the wire.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace flyball {

enum ModbusFunction : std::uint8_t {
  kReadCoils = 1,
  kReadDiscreteInputs = 2,
  kReadHoldingRegisters = 3,
  kReadInputRegisters = 4,
  kWriteCoil = 5,
  kWriteRegister = 6,
  kWriteCoils = 15,
  kWriteRegisters = 16,
  kWriteAndReadRegisters = 23,
  kExceptionFlag = 0x80,
};

inline constexpr int kTcpHeaderBytes = 6;  // Before the unit.
inline constexpr int kCrcBytes = 2;
inline constexpr int kMaxBitsPerRequest = 1968;

inline int ByteAt(std::string_view bytes, std::size_t at) noexcept {
  return static_cast<unsigned char>(bytes[at]);
}
inline int WordAt(std::string_view bytes, std::size_t at) noexcept {
  return ByteAt(bytes, at) << 8 | ByteAt(bytes, at + 1);
}

// Bytes being put together. A "message" is a frame without its envelope: unit, function and data.
class ModbusFrame {
 public:
  static ModbusFrame ForTcp(int transaction, std::string_view message) noexcept;
  static ModbusFrame ForRtu(std::string_view message) noexcept;

  ModbusFrame& Byte(int value) noexcept;
  ModbusFrame& Word(int value) noexcept { return Byte(value >> 8).Byte(value); }
  ModbusFrame& Bytes(std::string_view bytes) noexcept;
  // A byte count, then registers or packed bits.
  ModbusFrame& Values(std::span<const std::uint16_t> values, bool bits) noexcept;

  std::string_view bytes() const noexcept { return {bytes_.data(), size_}; }

 private:
  std::array<char, 264> bytes_;
  std::size_t size_ = 0;
};

// The inverse of Values, for the bytes after the count.
void UnpackValues(std::string_view data, bool bits, std::span<std::uint16_t> values) noexcept;

// The length of the TCP frame that `bytes` start with, as far as they tell.
inline std::size_t TcpFrameLength(std::string_view bytes) noexcept {
  return kTcpHeaderBytes + (bytes.size() < kTcpHeaderBytes ? 0 : WordAt(bytes, 4));
}
// The length of the RTU reply that `bytes` start with, or 0 if they hold no whole and valid one.
std::size_t RtuReplyLength(std::string_view bytes) noexcept;

}  // namespace flyball
