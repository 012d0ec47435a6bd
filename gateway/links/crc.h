#pragma once

#include <cstdint>
#include <string_view>

namespace flyball {

// CRC-16/MODBUS. A frame followed by its own CRC, low byte first, gives 0.
constexpr std::uint16_t Crc16(std::string_view bytes) noexcept {
  std::uint16_t crc = 0xFFFF;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xA001 : 0);
  }
  return crc;
}

}  // namespace flyball
