#include "client/api/examples.h"

#include <map>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "control/rig/suggest.h"

namespace flyball {

// Defined by the build.
const std::map<std::string_view, std::string_view>& ExampleRigs();

absl::StatusOr<std::string> ExampleRig(const std::string& name) {
  std::vector<std::string> names;
  for (const auto& [file, text] : ExampleRigs()) {
    names.emplace_back(file.substr(0, file.rfind('.')));
    if (names.back() == name) return std::string(text);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("There is no example `", name, "`.", Suggest(name, names)));
}

}  // namespace flyball
