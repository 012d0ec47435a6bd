#include "control/rig/suggest.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace flyball {
namespace {

constexpr std::size_t kMostListed = 24;
constexpr std::size_t kLongestCompared = 64;

// Levenshtein distance, ignoring case.
std::size_t Distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const bool differ = absl::ascii_tolower(letter) != absl::ascii_tolower(b[j]);
      diagonal =
          std::exchange(row[j + 1], std::min({row[j] + 1, row[j + 1] + 1, diagonal + differ}));
    }
  }
  return row.back();
}

}  // namespace

std::string Suggest(std::string_view name, std::span<const std::string> known) {
  if (known.empty()) return "";
  name = name.substr(0, kLongestCompared);
  const std::string* best = nullptr;
  std::size_t least = name.size() < 3 ? 2 : std::max<std::size_t>(3, name.size() / 3 + 1);
  for (const std::string& candidate : known) {
    const bool abbreviation = std::min(name.size(), candidate.size()) >= 3 &&
                              (candidate.starts_with(name) || name.starts_with(candidate));
    const std::size_t distance =
        std::min(Distance(name, std::string_view(candidate).substr(0, kLongestCompared)),
                 abbreviation ? 2 : least);
    if (distance < least) {
      least = distance;
      best = &candidate;
    }
  }
  if (best != nullptr) return absl::StrCat(" Did you mean `", *best, "`?");
  const auto listed = known.first(std::min(known.size(), kMostListed));
  return absl::StrCat(" Expected one of: ", absl::StrJoin(listed.begin(), listed.end(), ", "),
                      listed.size() < known.size() ? ", ..." : ".");
}

}  // namespace flyball
