// Numbers in Modbus registers, and the requests that carry them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "control/rig/modbus_spec.h"

namespace flyball {

// `words` starts at the register's address; a bit is a word of 0 or 1. Encoding rounds to the
// nearest value that the register can hold, and NaN to 0 unless it is a float.
void EncodeRegister(const Register& place, double raw, std::span<std::uint16_t> words) noexcept;
double DecodeRegister(const Register& place, std::span<const std::uint16_t> words) noexcept;

// Adjacent addresses that one request covers.
struct Block {
  int unit = 1;
  RegisterTable table = RegisterTable::kHolding;
  int address = 0;
  int count = 0;
  std::vector<int> members;  // Indices of the registers in it.

  bool bits() const { return table <= RegisterTable::kDiscrete; }
  int bytes() const { return bits() ? (count + 7) / 8 : 2 * count; }
};

// The fewest blocks that split no value, span no unnamed address, and hold at most `max_registers`
// registers or as many bytes of bits. In order of unit, table and address.
std::vector<Block> PlanBlocks(const std::vector<Register>& places, int max_registers);

}  // namespace flyball
