#include "gateway/links/registers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <tuple>

#include "gateway/links/modbus_frame.h"

namespace flyball {
namespace {

// Where the i-th word on the wire sits in the value, in bits from its least significant end.
int Shift(const Register& place, int i) {
  const bool low_first = place.order == ByteOrder::kCdab || place.order == ByteOrder::kDcba;
  return 16 * (low_first ? i : place.width() - 1 - i);
}

std::uint16_t OrderBytes(const Register& place, std::uint16_t word) {
  const bool swapped = place.order == ByteOrder::kBadc || place.order == ByteOrder::kDcba;
  return swapped && place.type != RegisterType::kBit ? std::rotl(word, 8) : word;
}

std::uint64_t ToBits(const Register& place, double raw) {
  const double held = std::clamp(raw, place.lowest(), place.highest());
  if (place.type == RegisterType::kFloat32)
    return std::bit_cast<std::uint32_t>(static_cast<float>(held));
  if (place.type == RegisterType::kFloat64) return std::bit_cast<std::uint64_t>(held);
  if (std::isnan(raw)) return 0;
  return held < 0 ? static_cast<std::uint64_t>(std::llround(held))
                  : static_cast<std::uint64_t>(std::round(held));
}

}  // namespace

void EncodeRegister(const Register& place, double raw, std::span<std::uint16_t> words) noexcept {
  const std::uint64_t bits = ToBits(place, raw);
  for (int i = 0; i < place.width(); ++i) words[i] = OrderBytes(place, bits >> Shift(place, i));
}

double DecodeRegister(const Register& place, std::span<const std::uint16_t> words) noexcept {
  std::uint64_t bits = 0;
  for (int i = 0; i < place.width(); ++i) {
    bits |= std::uint64_t{OrderBytes(place, words[i])} << Shift(place, i);
  }
  if (place.type == RegisterType::kFloat32)
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (place.type == RegisterType::kFloat64) return std::bit_cast<double>(bits);
  if (place.lowest() == 0) return bits;
  const int unused = 64 - 16 * place.width();
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

std::vector<Block> PlanBlocks(const std::vector<Register>& places, int max_registers) {
  const int max_bits = max_registers == 1 ? 1 : std::min(16 * max_registers, kMaxBitsPerRequest);
  std::vector<int> order(places.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int i) {
    return std::tuple(places[i].unit, places[i].table, places[i].address, i);
  });
  std::vector<Block> blocks;
  for (const int i : order) {
    const Register& place = places[i];
    const int end = place.address + place.width();
    const auto fits = [&](const Block& block) {
      return block.unit == place.unit && block.table == place.table &&
             place.address <= block.address + block.count &&
             end - block.address <= (block.bits() ? max_bits : max_registers);
    };
    if (blocks.empty() || !fits(blocks.back()))
      blocks.push_back({place.unit, place.table, place.address});
    blocks.back().count = std::max(blocks.back().count, end - blocks.back().address);
    blocks.back().members.push_back(i);
  }
  return blocks;
}

}  // namespace flyball
