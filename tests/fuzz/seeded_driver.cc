// Stands in for libFuzzer: runs each file of a folder, and some seeded mutations of it.
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "control/rig/random.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

constexpr int kMutations = 100;

std::string Mutated(std::string bytes, flyball::Random& random) {
  for (int edits = 1 + random.Below(3); edits > 0 && !bytes.empty(); --edits) {
    const int at = random.Below(bytes.size()), length = random.Below(12);
    switch (random.Below(3)) {
      case 0:
        bytes[at] = static_cast<char>(random.Bits());
        break;
      case 1:
        bytes.erase(at, length);
        break;
      default:
        bytes.insert(at, bytes.substr(random.Below(bytes.size()), length));
    }
  }
  return bytes;
}

}  // namespace

int main(int argc, char** argv) {
  for (const auto& entry : std::filesystem::directory_iterator(argv[argc - 1])) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string seed(std::istreambuf_iterator<char>(file), {});
    flyball::Random random(seed.size());
    for (int i = 0; i <= kMutations; ++i) {
      const std::string bytes = i == 0 ? seed : Mutated(seed, random);
      LLVMFuzzerTestOneInput(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
    }
  }
}
