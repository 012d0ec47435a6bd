#include "server/process/log.h"

#include <unistd.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/file.h"
#include "proto/convert.h"

namespace flyball {
namespace {

constexpr std::size_t kMaxLoggedBytes = 2000;

}  // namespace

void Log(const char* event, std::initializer_list<std::pair<const char*, std::string>> fields) {
  std::string line = absl::StrCat(
      "time=", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone()),
      " event=", event);
  for (const auto& [key, value] : fields) {
    if (value.empty()) continue;
    const std::string text = ValidUtf8(value.substr(0, kMaxLoggedBytes));
    absl::StrAppend(&line, " ", key, "=\"", absl::Utf8SafeCEscape(text), "\"");
  }
  WriteAll(STDERR_FILENO, line + "\n");
}

void LogFailure(const char* event, const absl::Status& status) {
  if (!status.ok()) Log(event, {{"error", status.ToString()}});
}

}  // namespace flyball
