#include "gateway/links/registers.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <tuple>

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
  switch (place.type) {
    case RegisterType::kInt16:
      return static_cast<std::int16_t>(bits);
    case RegisterType::kInt32:
      return static_cast<std::int32_t>(bits);
    case RegisterType::kInt64:
      return static_cast<std::int64_t>(bits);
    case RegisterType::kFloat32:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case RegisterType::kFloat64:
      return std::bit_cast<double>(bits);
    default:
      return bits;
  }
}

std::vector<Block> PlanBlocks(const std::vector<Register>& places, int max_registers,
                              int max_bits) {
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
