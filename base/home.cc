#include "base/home.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/file.h"

namespace flyball {
namespace {

std::filesystem::path PathFrom(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

}  // namespace

absl::StatusOr<std::filesystem::path> FlyballHome() {
  std::filesystem::path home = PathFrom("FLYBALL_HOME");
  if (home.empty()) {
    std::filesystem::path data = PathFrom("XDG_DATA_HOME");
    if (data.empty() && !PathFrom("HOME").empty()) data = PathFrom("HOME") / ".local/share";
    if (data.empty()) {
      return absl::InvalidArgumentError("Set FLYBALL_HOME to a folder for Flyball's data.");
    }
    home = data / "flyball";
  }
  std::error_code ignored;  // mkdir meets the same fault, and reports it.
  home = std::filesystem::absolute(home, ignored);
  if (!home.has_filename()) home = home.parent_path();
  std::filesystem::create_directories(home.parent_path(), ignored);
  if (mkdir(home.c_str(), 0700) != 0 && !is_directory(home, ignored)) {
    return FileError("create the folder FLYBALL_HOME at", home.string());
  }
  return home;
}

std::string ShortSocketPath(const std::filesystem::path& path) {
  const std::string& text = path.native();
  const bool plain = std::ranges::all_of(
      text, [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("/._-", c); });
  if (plain && text.size() < sizeof(sockaddr_un::sun_path)) return text;

  // The folder stays open for good, since gRPC dials the address again whenever it likes.
  static std::mutex mutex;
  static auto& folders = *new std::map<std::string, int>;
  const std::lock_guard lock(mutex);
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (!folders.contains(folder)) {
    const int descriptor = open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return text;
    folders[folder] = descriptor;
  }
  return absl::StrCat("/proc/self/fd/", folders[folder], "/", path.filename().string());
}

}  // namespace flyball
