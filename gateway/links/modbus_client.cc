#include "gateway/links/modbus_client.h"

namespace flyball {

ModbusRequest ModbusRequest::Read(const Block& block) noexcept {
  constexpr ModbusFunction kByTable[] = {kReadCoils, kReadDiscreteInputs, kReadInputRegisters,
                                         kReadHoldingRegisters};
  return {ModbusFrame()
              .Byte(block.unit)
              .Byte(kByTable[static_cast<int>(block.table)])
              .Word(block.address)
              .Word(block.count),
          block.bytes()};
}

ModbusRequest ModbusRequest::Write(const Block& block, std::span<const std::uint16_t> values,
                                   bool single) noexcept {
  ModbusFrame message;
  message.Byte(block.unit);
  if (single) {
    message.Byte(block.bits() ? kWriteCoil : kWriteRegister).Word(block.address);
    return {message.Word(block.bits() && values[0] != 0 ? 0xFF00 : values[0])};
  }
  message.Byte(block.bits() ? kWriteCoils : kWriteRegisters).Word(block.address);
  return {message.Word(block.count).Values(values, block.bits())};
}

ModbusRequest ModbusRequest::WriteAndRead(const Block& written,
                                          std::span<const std::uint16_t> values,
                                          const Block& read) noexcept {
  ModbusFrame message;
  message.Byte(read.unit).Byte(kWriteAndReadRegisters).Word(read.address).Word(read.count);
  return {message.Word(written.address).Word(written.count).Values(values, false), read.bytes()};
}

bool ModbusRequest::IsAnsweredBy(std::string_view reply) const noexcept {
  if (reply.size() < 3 || ByteAt(reply, 0) != unit()) return false;
  if (ByteAt(reply, 1) == (function() | kExceptionFlag)) return true;
  if (ByteAt(reply, 1) != function() || reply.size() != reply_size()) return false;
  return data_bytes > 0 ? ByteAt(reply, 2) == data_bytes : message.bytes().starts_with(reply);
}

}  // namespace flyball
