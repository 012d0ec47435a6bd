#include "gateway/links/modbus_frame.h"

#include "gateway/links/crc.h"

namespace flyball {

ModbusFrame ModbusFrame::ForTcp(int transaction, std::string_view message) noexcept {
  return ModbusFrame().Word(transaction).Word(0).Word(message.size()).Bytes(message);
}

ModbusFrame ModbusFrame::ForRtu(std::string_view message) noexcept {
  const std::uint16_t crc = Crc16(message);
  return ModbusFrame().Bytes(message).Byte(crc).Byte(crc >> 8);
}

ModbusFrame& ModbusFrame::Byte(int value) noexcept {
  if (size_ < bytes_.size()) bytes_[size_++] = static_cast<char>(value);
  return *this;
}

ModbusFrame& ModbusFrame::Bytes(std::string_view bytes) noexcept {
  for (const char byte : bytes) Byte(byte);
  return *this;
}

ModbusFrame& ModbusFrame::Values(std::span<const std::uint16_t> values, bool bits) noexcept {
  Byte(bits ? (values.size() + 7) / 8 : 2 * values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!bits) {
      Word(values[i]);
      continue;
    }
    if (i % 8 == 0) Byte(0);
    bytes_[size_ - 1] |= (values[i] != 0) << (i % 8);
  }
  return *this;
}

void UnpackValues(std::string_view data, bool bits, std::span<std::uint16_t> values) noexcept {
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = bits ? ByteAt(data, i / 8) >> (i % 8) & 1 : WordAt(data, 2 * i);
  }
}

std::size_t RtuReplyLength(std::string_view bytes) noexcept {
  if (bytes.size() < 3) return 0;
  const int function = ByteAt(bytes, 1);
  std::size_t length = 0;
  if (function & kExceptionFlag) {
    length = 3;
  } else if ((function >= kReadCoils && function <= kReadInputRegisters) ||
             function == kWriteAndReadRegisters) {
    length = 3 + ByteAt(bytes, 2);
  } else if (function == kWriteCoil || function == kWriteRegister || function == kWriteCoils ||
             function == kWriteRegisters) {
    length = 6;
  } else {
    return 0;
  }
  length += kCrcBytes;
  return length <= bytes.size() && Crc16(bytes.substr(0, length)) == 0 ? length : 0;
}

}  // namespace flyball
